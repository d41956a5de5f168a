#include "api/failure.h"

#include <exception>
#include <new>
#include <system_error>

namespace sfumato::api {

Error current_failure() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Fault::Environment, "out of memory. Free some, or use a smaller size or batch."};
  } catch (const std::system_error& error) {
    return {Fault::Environment, error.what()};
  } catch (const std::exception& error) {
    return {Fault::Internal, error.what()};
  } catch (...) {
    return {Fault::Internal, "an exception of an unknown type"};
  }
}

}  // namespace sfumato::api
