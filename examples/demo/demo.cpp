// Runs tilery's operators and one hand-written tile kernel, on a GPU if there is one, and checks
// each against plain loops. `demo cpu` or `demo cuda:1` picks the device.
#include <chrono>
#include <cstdio>
#include <functional>

#include <tilery/tilery.hpp>

#include "kernels/softmax.hpp"
#include "reference.hpp"

namespace demo {
namespace {

constexpr Index columns = 4096;
constexpr const char* softmax_text =
#include "softmax_text.inc"
    ;

struct Case {
  const char* name;
  ty::Dims shape;  ///< Of the result.
  int matrices_read;
  std::function<void(const ty::Tensor& out)> run;
  std::function<Answer(Index)> answer;
};

double seconds_a_call(const Case& work, const ty::Tensor& out) {
  constexpr int repeats = 10;
  work.run(out);
  ty::synchronize(out.device());
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) work.run(out);
  ty::synchronize(out.device());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

/// `rounding` is the relative error of rounding to T.
template <class T>
bool report(const Case& work, const ty::Tensor& x, double rounding) {
  const ty::Tensor out = ty::Tensor::empty(work.shape, x.dtype(), x.device());
  const double seconds = seconds_a_call(work, out);
  const ty::Tensor host = out.to(ty::Device::cpu());
  const T* got = host.data<T>();
  double worst = 0;
  Index wrong = 0;
#pragma omp parallel for reduction(max : worst) reduction(+ : wrong)
  for (Index i = 0; i < host.size(); ++i) {
    const Answer answer = work.answer(i);
    const double error = std::abs(widen(got[i]) - answer.value);
    // Below 2^-14, float16's numbers are evenly spaced.
    const double size = std::max(std::abs(answer.value), std::is_same_v<T, ty::half> ? 0x1p-14 : 0);
    wrong += error <= rounding * size + 1e-5 * answer.terms ? 0 : 1;
    worst = std::max(worst, error);
  }
  const auto bytes = static_cast<double>(work.matrices_read * x.bytes() + out.bytes());
  std::printf("%-22s%-10s%12.1e%10.1f  %s\n", work.name, ty::name_of(x.dtype()).data(), worst,
              bytes / seconds / 1e9, wrong == 0 ? "ok" : "WRONG");
  return wrong == 0;
}

template <class T>
void hand_written_softmax(const ty::Tensor& x, const ty::Tensor& y) {
  const Index rows = x.shape(0);
  if (x.device().is_cuda()) {
    static const ty::Kernel kernel(softmax_text, "Softmax<4096>");
    kernel({.grid = {rows}}, x, y);
  } else {
    ty::launch(ty::cpu, ty::grid(rows), Softmax<columns>{}, ty::view<T, 2>(x), ty::view<T, 2>(y));
  }
}

template <class T>
bool run_all(ty::Device device, Index rows, double rounding) {
  const std::vector<T> xs = noise<T>(rows * columns, 1);
  const std::vector<T> ys = noise<T>(rows * columns, 2);
  const ty::Dims shape = {rows, columns};
  const ty::Tensor x = ty::Tensor::from_pointer(xs.data(), shape).to(device);
  const ty::Tensor y = ty::Tensor::from_pointer(ys.data(), shape).to(device);
  const ty::Tensor weight = y.slice(0, 0, 1).reshape({columns});
  const ty::Tensor bias = y.slice(0, 1, 2).reshape({columns});

  std::vector<Statistics> row(rows);
  std::vector<Statistics> column(columns);
#pragma omp parallel for
  for (Index r = 0; r < rows; ++r) row[r] = statistics(&xs[r * columns], columns);
#pragma omp parallel for
  for (Index c = 0; c < columns; ++c) column[c] = statistics(&xs[c], rows, columns);
  Answer total;
  for (const Statistics& part : row)
    total = {total.value + part.sum, total.terms + part.magnitudes};

  const auto at = [&](Index i) { return widen(xs[i]); };
  const auto shift = [&](Index i) { return widen(ys[columns + i % columns]); };
  const auto rounded = [](double value) { return Answer{value, std::abs(value)}; };
  const auto softmax = [&](Index i) {
    return rounded(std::exp(at(i)) / row[i / columns].exponentials);
  };
  const auto layer_norm = [&](Index i) {
    const Statistics& own = row[i / columns];
    const double scaled =
        (at(i) - own.sum / columns) / std::sqrt(own.variance + 1e-5) * widen(ys[i % columns]);
    return Answer{scaled + shift(i), 1 + std::abs(scaled)};
  };

  using Out = const ty::Tensor&;
  // clang-format off
  const Case cases[] = {
      {"add", shape, 2, [&](Out out) { ty::add(x, y, {.out = out}); },
       [&](Index i) { return rounded(at(i) + widen(ys[i])); }},
      {"mul", shape, 2, [&](Out out) { ty::mul(x, y, {.out = out}); },
       [&](Index i) { return rounded(at(i) * widen(ys[i])); }},
      {"relu", shape, 1, [&](Out out) { ty::relu(x, {.out = out}); },
       [&](Index i) { return Answer{std::max(at(i), 0.0)}; }},
      {"bias_relu", shape, 1, [&](Out out) { ty::bias_relu(x, bias, {.out = out}); },
       [&](Index i) { return rounded(std::max(at(i) + shift(i), 0.0)); }},
      {"sum of everything", {}, 1, [&](Out out) { ty::sum(x, {.out = out}); },
       [&](Index) { return total; }},
      {"mean of each column", {columns}, 1, [&](Out out) { ty::mean(x, {.axis = 0, .out = out}); },
       [&](Index c) { return Answer{column[c].sum / rows, column[c].magnitudes / rows}; }},
      {"max of each row", {rows}, 1, [&](Out out) { ty::max(x, {.axis = 1, .out = out}); },
       [&](Index r) { return Answer{row[r].max}; }},
      {"layer_norm", shape, 1, [&](Out out) { ty::layer_norm(x, weight, bias, {.out = out}); },
       layer_norm},
      {"softmax", shape, 1, [&](Out out) { ty::softmax(x, {.out = out}); }, softmax},
      {"softmax, hand-written", shape, 1, [&](Out out) { hand_written_softmax<T>(x, out); }, softmax},
  };
  // clang-format on
  bool right = true;
  for (const Case& work : cases) right = report<T>(work, x, rounding) && right;
  return right;
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) try {
  const char* fallback = argc == 1 && ty::cuda_device_count() > 0 ? "cuda" : "cpu";
  const ty::Device device = ty::Device::parse(argc > 1 ? argv[1] : fallback);
  const demo::Index rows = device.is_cuda() ? 16384 : 2048;
  std::printf("%s (%s), %ld x %ld elements\n", ty::model_name(device).c_str(),
              to_string(device).c_str(), rows, demo::columns);
  std::printf("%-32s%12s%10s\n", "", "worst error", "GB/s");
  bool right = demo::run_all<float>(device, rows, 0x1p-24);
  right = demo::run_all<ty::bfloat16>(device, rows, 0x1p-8) && right;
  right = demo::run_all<ty::half>(device, rows, 0x1p-11) && right;
  std::puts(right ? "All results are right." : "Some results are WRONG.");
  return right ? 0 : 1;
} catch (const ty::Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
