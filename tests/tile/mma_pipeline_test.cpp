// mma in pipelined kernels: operands from registers, other types, launch shapes and stages.
#include "products.hpp"

namespace {

using namespace support;
using ty::bfloat16;

TILERY_BACKEND_SUITE(MmaPipeline);

TYPED_TEST(MmaPipeline, LeftFromMemory) {
  check_product<TypeParam, bfloat16, 64, 32, 32, Plain, Turned<Piped>>();
}
TYPED_TEST(MmaPipeline, LeftCopiedToRegisters) {
  check_product<TypeParam, ty::half, 128, 64, 32, Copied, Piped, 128>();
}
TYPED_TEST(MmaPipeline, RightFromMemory) {
  check_product<TypeParam, bfloat16, 64, 16, 16, Piped, Plain>();
}
TYPED_TEST(MmaPipeline, TooFewRowsForAWarpgroup) {
  check_product<TypeParam, bfloat16, 16, 32, 32, Piped, Turned<Piped>>();
}
TYPED_TEST(MmaPipeline, WarpgroupsParallelJobsInOneStage) {
  check_product<TypeParam, bfloat16, 64, 128, 16, Piped, Piped, 256, 0, 1>();
}
TYPED_TEST(MmaPipeline, ThreeWarpgroupsInTwoStages) {
  check_product<TypeParam, bfloat16, 192, 16, 16, Piped, Turned<Piped>, 384, 0, 2>();
}
TYPED_TEST(MmaPipeline, Float) {
  check_product<TypeParam, float, 16, 8, 8, Piped, Turned<Piped>>();
}
TYPED_TEST(MmaPipeline, Int8) { check_product<TypeParam, ty::int8, 16, 32, 32, Piped, Piped>(); }

}  // namespace
