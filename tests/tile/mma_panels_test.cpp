// mma of two pipelined tiles, each either way round and in every width of swizzle.
#include "products.hpp"

namespace {

using namespace support;
using ty::bfloat16;

TILERY_BACKEND_SUITE(MmaPanels);

TYPED_TEST(MmaPanels, Rows128Bytes) {
  check_product<TypeParam, bfloat16, 64, 64, 64, Piped, Turned<Piped>>();
}
TYPED_TEST(MmaPanels, Rows128BytesBothAcross) {
  check_product<TypeParam, ty::half, 64, 64, 64, Turned<Piped>, Piped>();
}
TYPED_TEST(MmaPanels, Rows64Bytes) {
  check_product<TypeParam, bfloat16, 64, 24, 32, Piped, Turned<Piped>>();
}
TYPED_TEST(MmaPanels, Rows64BytesRightAcross) {
  check_product<TypeParam, bfloat16, 64, 32, 32, Piped, Piped>();
}
TYPED_TEST(MmaPanels, Rows32Bytes) {
  check_product<TypeParam, ty::half, 64, 8, 16, Piped, Turned<Piped>>();
}
TYPED_TEST(MmaPanels, Rows32BytesRightAcross) {
  check_product<TypeParam, bfloat16, 64, 16, 32, Turned<Piped>, Piped>();
}
TYPED_TEST(MmaPanels, TwoPanels) {
  check_product<TypeParam, bfloat16, 64, 16, 128, Piped, Turned<Piped>>();
}
TYPED_TEST(MmaPanels, TwoPanelsBothAcross) {
  check_product<TypeParam, bfloat16, 128, 128, 32, Turned<Piped>, Piped>();
}
TYPED_TEST(MmaPanels, Widest) {
  check_product<TypeParam, bfloat16, 128, 256, 16, Piped, Turned<Piped>>();
}

}  // namespace
