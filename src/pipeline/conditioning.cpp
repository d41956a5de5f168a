#include "pipeline/conditioning.h"

#include <algorithm>
#include <array>
#include <span>

#include "pipeline/graphs.h"

namespace sfumato::pipeline {
namespace {

size_t version_at(const Prompts::Part& part, int64_t step) {
  return part.at_step[std::min(step, std::ssize(part.at_step) - int64_t{1})];
}

/// AUTOMATIC1111's emphasis: multiplies each token's vector by its weight, then restores the mean of the whole chunk.
void emphasize(const text::Chunk& chunk, const std::function<std::span<float>(size_t)>& vector_of) {
  double sum = 0;
  double weighted_sum = 0;
  for (size_t token = 0; token < chunk.size(); ++token) {
    for (const double value : vector_of(token)) {
      sum += value;
      weighted_sum += value * chunk[token].weight;
    }
  }
  // With no weights the sums are equal, and no bit changes.
  const double restoration = weighted_sum == 0 ? 1 : sum / weighted_sum;
  for (size_t token = 0; token < chunk.size(); ++token) {
    for (float& value : vector_of(token)) value *= static_cast<float>(chunk[token].weight * restoration);
  }
}

}  // namespace

Task Conditioning::encode(Runner& encoders, Model& model, std::function<void(double)> report) {
  const std::string source = "the model's text encoder";
  const bool has_pooled =
      std::ranges::any_of(prompts_.encoders, [](const auto& spec) { return spec.pooled_width > 0; });
  std::vector<Encoded> passages;
  for (const Prompts::Passage& passage : prompts_.passages) {
    if (report) report(static_cast<double>(passages.size()) / static_cast<double>(prompts_.passages.size()));
    fill_inputs(encoders, passage);
    co_await encoders.run();
    Encoded& encoded = passages.emplace_back();
    co_await download(model, encoders.memory(port::kContext), source, encoded.context);
    if (has_pooled) co_await download(model, encoders.memory(port::kPooled), source, encoded.pooled);
    apply_weights(passage, encoded.context);
  }

  positives_.clear();
  for (const Prompts::Part& part : prompts_.positives) {
    positives_.push_back(join(part, passages, prompts_.positive_tokens()));
  }
  if (prompts_.negative) negatives_ = join(*prompts_.negative, passages, prompts_.negative_tokens());
  if (prompts_.has_zero_negative) {
    const Encoded& like = positives_.front().front();
    negatives_ = {{std::vector<float>(like.context.size()), std::vector<float>(like.pooled.size())}};
  }
}

Conditioning::Moment Conditioning::at(int64_t step) const {
  Moment moment;
  if (!negatives_.empty()) moment.negative = &negatives_[prompts_.negative ? version_at(*prompts_.negative, step) : 0];
  for (size_t index = 0; index < positives_.size(); ++index) {
    const Prompts::Part& part = prompts_.positives[index];
    moment.positives.push_back({&positives_[index][version_at(part, step)], part.weight});
  }
  return moment;
}

void Conditioning::fill_inputs(Runner& encoders, const Prompts::Passage& passage) const {
  for (size_t encoder = 0; encoder < passage.size(); ++encoder) {
    const checkpoint::TextEncoderSpec& spec = prompts_.encoders[encoder];
    std::vector<int32_t> ids;
    std::vector<float> kept;
    std::vector<float> vectors(spec.tokens * spec.width);
    for (const text::WeightedToken& token : passage[encoder]) {
      const int64_t added = token.id - text::kVocabularySize;
      if (added >= 0) {
        std::copy_n(&prompts_.added_vectors[encoder][added * spec.width], spec.width,
                    &vectors[ids.size() * spec.width]);
      }
      ids.push_back(added >= 0 ? 0 : token.id);
      kept.push_back(added >= 0 ? 0 : 1);
    }
    encoders.fill_ids(port::tokens(encoder), ids);
    encoders.fill(port::kept_tokens(encoder), kept);
    encoders.fill(port::replacements(encoder), vectors);
    if (spec.pooled_width > 0) {
      const auto end = static_cast<int32_t>(std::ranges::find(ids, text::kEndToken) - ids.begin());
      encoders.fill_ids(port::kEndPosition, std::array{end});
    }
  }
}

void Conditioning::apply_weights(const Prompts::Passage& passage, std::vector<float>& context) const {
  const int64_t stride = context_width();
  int64_t first_channel = 0;
  for (size_t encoder = 0; encoder < passage.size(); ++encoder) {
    const int64_t width = prompts_.encoders[encoder].width;
    emphasize(passage[encoder],
              [&](size_t token) { return std::span(context).subspan(token * stride + first_channel, width); });
    first_channel += width;
  }
}

std::vector<Encoded> Conditioning::join(const Prompts::Part& part, const std::vector<Encoded>& passages,
                                        int64_t tokens) const {
  const int64_t width = context_width();
  std::vector<Encoded> versions;
  for (const std::vector<size_t>& version : part.versions) {
    Encoded& joined = versions.emplace_back(Encoded{.pooled = passages[version.front()].pooled});
    for (const size_t index : version) {
      joined.context.insert(joined.context.end(), passages[index].context.begin(), passages[index].context.end());
    }
    // Where AND joins it to a longer prompt, AUTOMATIC1111 repeats its last vector.
    const std::span<const float> last = std::span(passages[version.back()].context).last(width);
    while (std::ssize(joined.context) < tokens * width) {
      joined.context.insert(joined.context.end(), last.begin(), last.end());
    }
  }
  return versions;
}

int64_t Conditioning::context_width() const {
  int64_t width = 0;
  for (const checkpoint::TextEncoderSpec& encoder : prompts_.encoders) width += encoder.width;
  return width;
}

}  // namespace sfumato::pipeline
