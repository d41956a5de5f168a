#pragma once

#include <string>
#include <vector>

#include "api/namesakes.h"
#include "api/repeat.h"

namespace sfumato::api {

/// Fills in each file that the original names and the user has not given. Returns those that are not found, each as
/// "Name: value (give --flag)", and takes out of the request what cannot do without them.
std::vector<std::string> gather_files(const Original& original, const Search& search, Options& options,
                                      Request& request, PictureFiles& pictures, const Listener& listener);

}  // namespace sfumato::api
