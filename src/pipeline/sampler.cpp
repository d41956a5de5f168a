#include "pipeline/sampler.h"

#include "base/error.h"
#include "pipeline/sigma_samplers.h"
#include "pipeline/stride_samplers.h"

namespace sfumato::pipeline {

Mix operator*(double factor, Mix mix) {
  for (double& weight : mix.weights) weight *= factor;
  return mix;
}

Mix operator+(Mix sum, const Mix& more) {
  for (size_t i = 0; i < kRegisterCount; ++i) sum.weights[i] += more.weights[i];
  return sum;
}

Mix operator-(const Mix& a, const Mix& b) { return a + -1.0 * b; }

SamplingPlan plan_sampling(const Sampling& sampling) {
  ensure(sampling.steps_run() > 0, "there is no step to run");
  return has_fixed_stride(sampling.sampler) ? plan_by_strides(sampling) : plan_by_sigmas(sampling);
}

}  // namespace sfumato::pipeline
