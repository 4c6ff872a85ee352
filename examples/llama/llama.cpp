// Decodes with a small random model, and checks every step's logits against plain loops. On a GPU,
// if there is one, it runs in bfloat16 and each step is one CUDA graph. `llama cpu bfloat16` or
// `llama cuda:1 float32` picks the device and the dtype.
#include <chrono>
#include <cstdio>
#include <optional>
#include <span>

#include "cuda_graph.hpp"
#include "decoder.hpp"
#include "reference.hpp"

namespace llama {
namespace {

constexpr Index steps = 40;

/// NaN if any logit is.
double largest_error(std::span<const float> logits, const Reference::Vector& exact) {
  double largest = 0;
  for (std::size_t i = 0; i < logits.size() && !std::isnan(largest); ++i) {
    largest = std::max(std::abs(logits[i] - exact[i]), largest);
  }
  return largest;
}

bool decode(ty::Device device, ty::DType dtype) {
  // The logits have a standard deviation of about 1.
  const double tolerance = ty::size_of(dtype) == 2 ? 0.08 : 1e-4;
  std::vector<Index> tokens = {1, 2, 3};
  const Decoder decoder(random_model(dtype, device), tokens, steps);
  std::vector<Reference> references(tokens.size(), Reference(random_model(ty::DType::float64, {})));
  std::optional<CudaGraph> graph;
  if (device.is_cuda()) graph.emplace(device, [&](ty::Stream stream) { decoder.step(stream); });
  const ty::Stream stream = graph ? graph->stream() : nullptr;

  std::printf("%s, %s:", ty::model_name(device).c_str(), ty::name_of(dtype).data());
  double worst = 0;
  double fastest = std::numeric_limits<double>::infinity();
  for (Index step = 0; step < steps; ++step) {
    const auto start = std::chrono::steady_clock::now();
    graph ? graph->replay() : decoder.step(stream);
    const ty::Tensor chosen = decoder.tokens.to(ty::Device::cpu(), stream);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    fastest = std::min(fastest, time.count());

    const ty::Tensor logits = decoder.logits.to(ty::Device::cpu(), stream);
    for (Index row = 0; row < std::ssize(tokens); ++row) {
      const std::span own(logits.data<float>() + (row * vocabulary), vocabulary);
      const double error = largest_error(own, references[row].step(tokens[row]));
      tokens[row] = chosen.data<Index>()[row];
      if (!(error <= tolerance) || tokens[row] != std::ranges::max_element(own) - own.begin()) {
        std::printf("\nWRONG at step %td: token %td, logits off by %g\n", step, tokens[row], error);
        return false;
      }
      worst = std::max(worst, error);
    }
    std::printf(" %td", tokens[0]);
  }
  std::printf("\nlogits within %.1e of the reference; %.0f us a step%s\n", worst, fastest,
              graph ? ", as one CUDA graph" : "");
  return true;
}

}  // namespace
}  // namespace llama

int main(int count, char** arguments) try {
  const char* best = count <= 1 && ty::cuda_device_count() > 0 ? "cuda" : "cpu";
  const ty::Device device = ty::Device::parse(count > 1 ? arguments[1] : best);
  const char* usual = device.is_cuda() ? "bfloat16" : "float32";
  return llama::decode(device, ty::parse_dtype(count > 2 ? arguments[2] : usual)) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
