// Instantiates fusion/scatter.hpp, which moves the widest words that both arrays allow.
#include <numeric>

#include <tilery/core/arithmetic.hpp>

#include "cuda/arithmetic.hpp"
#include "cuda/gpu_code.hpp"
#include "cuda/views.hpp"
#include "families/scatter/scatter.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

constexpr int threads = 256;
/// With more rows, looking at all the later indices would take longer than two more launches.
constexpr int64 most_unvoted_rows = 64;

/// How many elements the widest word holds that both arrays can be moved in.
int64 run_of(const RowScatter& work) {
  int64 run = std::gcd(16 / size_of(work.table.dtype), work.source.shape.back());
  for (const StridedArray* array : {&work.source, &work.table}) {
    if (array->strides.back() != 1) return 1;
    run = std::gcd(run, array->start_alignment() / size_of(array->dtype));
    for (int axis = 0; axis + 1 < array->shape.size(); ++axis)
      run = std::gcd(run, array->strides[axis]);
  }
  return run;
}

Launch launch_for(const Program& program, const std::string& configuration) {
  const RowScatter work(program);
  const int64 rows = work.source.shape[0];
  const int64 run = run_of(work);
  const int64 bytes = run * size_of(work.table.dtype);
  const int64 columns = element_count(work.source.shape) / rows / run;
  const bool votes = rows > most_unvoted_rows && !work.distinct;

  GpuCode code;
  code.threads = threads;
  code.scratch_bytes = votes ? work.table.shape[0] * int64{sizeof(int64)} : 0;
  const auto grid = [](int64 count) {
    return GridSize{static_cast<uint32>(divide_up<int64>(count, threads)), 1, 1};
  };
  if (votes) code.grids = {grid(rows), grid(rows)};
  code.grids.push_back(grid(rows * columns));

  Parameters& parameters = code.parameters;
  const std::string word = bytes >= 4 ? join("Words<", bytes, ">") : join("Bits<", bytes, ">");
  const auto view = [&](const std::string& name, const StridedArray& array) {
    Side across{{array.shape.begin() + 1, array.shape.end()},
                {array.strides.begin() + 1, array.strides.end()}};
    across.extents.back() /= run;
    for (int64& stride : std::span(across.strides).first(across.strides.size() - 1)) stride /= run;
    const std::string data = parameters.pointer(name, word, array);
    return join(
        "  const auto ", name, " = ",
        chained_view(name, data, {{array.shape[0]}, {array.strides[0] / run}}, across, parameters),
        ";\n");
  };
  const std::string index = stored_type(work.indices.dtype);
  // Braces fix the order in which the parameters are declared.
  const std::vector<std::string> members = {
      parameters.pointer("indices", "const " + index, work.indices),
      parameters.integer("index_stride", work.indices.strides[0]), parameters.integer("rows", rows),
      parameters.index_check("check", work.rule),
      join("reinterpret_cast<int64*>(", parameters.scratch(), ")")};
  std::string body =
      join("  gpu::follow_previous_kernel();\n  const RowScatter<", index, "> scatter{",
           comma_separated(members), "};\n  const int64 thread = int64{gpu::block_index(0)} * ",
           threads, " + gpu::thread_index();\n");
  if (votes)
    body +=
        join("  if (", parameters.launch(), " < 2) return scatter.vote(p.launch == 0, thread);\n");
  body += view("source", work.source);
  body += view("table", work.table);
  body += join("  scatter.write<Repeats::",
               votes           ? "voted"
               : work.distinct ? "none"
                               : "searched",
               ">(thread, ", parameters.divisor("columns", columns), ", source, table);\n");
  code.define("tilery_scatter",
              "#include <tilery/fusion/scatter.hpp>\n#include <tilery/transform/as_matrix.hpp>\n",
              body);

  Launch launch = launch_of(std::move(code), program, "scatter", configuration);
  launch.footprint.bytes += work.source.bytes() - work.table.bytes();
  return launch;
}

}  // namespace

Candidate scatter_candidate(const Program& program) {
  const std::string configuration = join("words of ", run_of(RowScatter(program)), " elements");
  return {"scatter", configuration,
          [=] { return std::vector{launch_for(program, configuration)}; }};
}

}  // namespace tilery::detail::emitter
