#include "tests/passes/listing.h"

namespace kiln::test {
namespace {

TEST(LayOut, AProducerWritesWhatItsReaderWants) {
  expect_after("lay-out", R"(
    x = f32[4, 8]
    a = exp(x)
    b = transpose(a)
    y = cumsum(b) axis=1
    return y)",
               R"(
    @2: 128 bytes
    map [4, 8]
      f32 t0 = load f32[8, 1]
      f32 t1 = exp(t0)
      store t1 to f32[1, 4]
      reads @0, writes @2
    running_sums
      load [8, 4, 1] as f32[4, 1, 1]
      store [8, 4, 1] as f32[4, 1, 1]
      reads @2, writes @1)");
}

TEST(LayOut, TemporariesFollowTheChannelsLastTensorsThatTheyMeet) {
  const std::string text = text_after("lay-out", lowered(R"(
    g, x = bf16[64, 256, 14, 14] strides=[50176, 1, 3584, 256]
    s = f32[256]
    w = bf16[256, 256, 1, 1]
    a = conv(g, w)
    b, of_scale, of_bias, of_mean, of_variance = batch_norm_backward(a, x, s, s, s, s) training=true
    of_x, of_w = conv_backward(b, x, w)
    return of_w)"));
  EXPECT_GT(occurrences("bf16[50176, 1, 256]", text), 0) << text;
  EXPECT_EQ(occurrences("bf16[50176, 196, 1]", text), 0) << text;
}

TEST(LayOut, AnOperandOfTwoProductsKeepsItsInnermostAxis) {
  const std::string text = text_after("lay-out", lowered(R"(
    g = f32[2, 3, 16, 8]
    w = f32[24, 40]
    x = f32[32, 40]
    a = exp(g)
    b = transpose(a) axes=[0, 2, 1, 3]
    rows = reshape(b) shape=[32, 24]
    columns = transpose(rows)
    of_w = matmul(columns, x)
    of_x = matmul(rows, w)
    return of_w, of_x)"));
  EXPECT_EQ(occurrences("to f32[384, 8, 24, 1]", text), 1) << text;
}

TEST(LayOut, ATemporaryBetweenTwoOrdersIsRowMajor) {
  const std::string text = text_after("lay-out", lowered(R"(
    a = f32[16, 32] strides=[1, 16]
    b = f32[16, 32]
    w = f32[32, 32]
    c = add(a, b)
    y = matmul(c, w)
    return y)"));
  EXPECT_EQ(occurrences("operand [16, 32] as f32[32, 1]", text), 1) << text;
}

TEST(LayOut, AnUnreadOutputOfPoolingHasTheOrderOfItsInput) {
  expect_after("lay-out", R"(
    x = f32[2, 4, 6, 6] strides=[144, 1, 24, 4]
    y, places = max_pool(x) kernel=[2, 2] strides=[2, 2] indices=true
    return places strides=[36, 1, 12, 4])",
               R"(
    @2: 288 bytes
    pool max_with_position channels=1 [1, 1, 1, 0, 0] [1, 1, 1, 0, 0] [2, 2, 1, 0, 6] [2, 2, 1, 0, 1]
      load [2, 4, 6, 6] as f32[144, 1, 24, 4]
      store [2, 4, 3, 3] as f32[36, 1, 12, 4]
      store [2, 4, 3, 3] as i64[36, 1, 12, 4]
      reads @0, writes @2 @1)");
}

TEST(LayOut, AProductWritesATransposedResultItself) {
  expect_after("lay-out", R"(
    a = f32[16, 16]
    p = matmul(a, a)
    y = transpose(p)
    return y)",
               R"(
    contract [16, 16, 16] keeps 2
      operand [16, 16] as f32[16, 1] at [1, 0, 0] [0, 0, 1]
      operand [16, 16] as f32[16, 1] at [0, 0, 1] [0, 1, 0]
      f32 t0 = load sums
      store t0 to f32[1, 16, 0]
      reads @0 @0, writes @1)");
}

TEST(LayOut, AKernelWritesAnOutputsOwnStrides) {
  expect_after("lay-out", R"(
    x = f32[4, 8]
    y = exp(x)
    return y strides=[-20, 2])",
               R"(
    map [4, 8]
      f32 t0 = load f32[8, 1]
      f32 t1 = exp(t0)
      store t1 to f32[-20, 2]
      reads @0, writes @1+60)");
}

TEST(LayOut, ThePiecesOfAConcatAreWrittenInPlace) {
  expect_after("lay-out", R"(
    a = f32[4, 8]
    b = f32[4, 3]
    c = exp(a)
    d = abs(b)
    y = concat(c, d) axis=1
    return y)",
               R"(
    map [4, 8]
      f32 t0 = load f32[8, 1]
      f32 t1 = exp(t0)
      store t1 to f32[11, 1]
      reads @0, writes @2
    map [4, 3]
      f32 t0 = load f32[3, 1]
      f32 t1 = abs(t0)
      store t1 to f32[11, 1]
      reads @1, writes @2+8)");
}

TEST(LayOut, APieceThatIsAnInputIsCopied) {
  expect_after("lay-out", R"(
    a = f32[4, 8]
    b = f32[4, 3]
    c = exp(a)
    y = concat(c, b) axis=1
    return y)",
               R"(
    map [4, 8]
      f32 t0 = load f32[8, 1]
      f32 t1 = exp(t0)
      store t1 to f32[11, 1]
      reads @0, writes @2
    map [4, 3]
      f32 t0 = load f32[3, 1]
      f32 t1 = t0
      store t1 to f32[11, 1]
      reads @1, writes @2+8)");
}

TEST(LayOut, AnOpaqueOperatorWritesItsPieceInPlace) {
  expect_after("lay-out", R"(
    a = f32[4, 8]
    b = f32[2, 8]
    c = cumsum(a) axis=1
    d = abs(b)
    y = concat(d, c)
    return y)",
               R"(
    running_sums
      load [4, 8, 1] as f32[8, 1, 1]
      store [4, 8, 1] as f32[8, 1, 1]
      reads @0, writes @2+16
    map [16]
      f32 t0 = load f32[1]
      f32 t1 = abs(t0)
      store t1 to f32[1]
      reads @1, writes @2)");
}

TEST(LayOut, AnOpaqueOutputThatNothingReadsGetsATemporary) {
  expect_after("lay-out", R"(
    x = i32[8]
    values, lengths, count = run_length_encode(x) size=4
    return values)",
               R"(
    @2: 8 bytes
    @3: 32 bytes
    equal_runs pad=true
      load [8] as i32[1]
      store [] as i64[]
      store [4] as i32[1]
      store [4] as i64[1]
      reads @0, writes @2 @1 @3)");
}

TEST(LayOut, RepeatedKeyHeadsAreReadWhereTheyLie) {
  expect_after("lay-out", R"(
    k = f16[2, 1, 64, 32]
    q = f16[8, 16, 32]
    a = broadcast_to(k) shape=[2, 4, 64, 32]
    b = reshape(a) shape=[8, 64, 32]
    y = matmul(q, b) transpose_b=true
    return y)",
               R"(
    contract [2, 4, 16, 64, 32] keeps 4
      operand [8, 16, 32] as f16[512, 32, 1] at [4, 1, 0, 0, 0] [0, 0, 1, 0, 0] [0, 0, 0, 0, 1]
      operand [2, 4, 64, 32] as f16[2048, 0, 32, 1] at [1, 0, 0, 0, 0] [0, 1, 0, 0, 0] [0, 0, 0, 1, 0] [0, 0, 0, 0, 1]
      f32 t0 = load sums
      f16 t1 = t0
      store t1 to f16[4096, 1024, 64, 1, 0]
      reads @1 @0, writes @2)");
}

TEST(LayOut, AnInputIsCopiedForAKernelThatTakesNoStrides) {
  expect_after("lay-out", R"(
    x = f32[4, 8] strides=[1, 4]
    y = cumsum(x) axis=1
    return y)",
               R"(
    @2: 128 bytes
    map [4, 8]
      f32 t0 = load f32[1, 4]
      f32 t1 = t0
      store t1 to f32[8, 1]
      reads @0, writes @2
    running_sums
      load [4, 8, 1] as f32[8, 1, 1]
      store [4, 8, 1] as f32[8, 1, 1]
      reads @2, writes @1)");
}

TEST(LayOut, AnOutputIsCopiedFromAKernelThatTakesNoStrides) {
  expect_after("lay-out", R"(
    x = f32[4, 8]
    y = cumsum(x) axis=1
    return y strides=[1, 4])",
               R"(
    @2: 128 bytes
    running_sums
      load [4, 8, 1] as f32[8, 1, 1]
      store [4, 8, 1] as f32[8, 1, 1]
      reads @0, writes @2
    map [4, 8]
      f32 t0 = load f32[8, 1]
      store t0 to f32[1, 4]
      reads @2, writes @1)");
}

TEST(LayOut, AnInputWhoseStridesAKernelCannotFollowIsCopied) {
  expect_after("lay-out", R"(
    a = f32[2, 3] strides=[1, 2]
    b = f32[3, 2] strides=[1, 3]
    c = reshape(a) shape=[3, 2]
    y = add(b, c)
    return y)",
               R"(
    @3: 24 bytes
    map [3, 2]
      f32 t0 = load f32[1, 3]
      f32 t1 = t0
      store t1 to f32[2, 1]
      reads @1, writes @3
    map [2, 3]
      f32 t0 = load f32[3, 1]
      f32 t1 = load f32[1, 2]
      f32 t2 = add(t0, t1)
      store t2 to f32[3, 1]
      reads @3 @0, writes @2)");
}

TEST(LayOut, ReadersThatWantTwoLayoutsCostOneCopy) {
  expect_after("lay-out", R"(
    x = f32[4, 8]
    a = exp(x)
    b = transpose(a)
    y = cumsum(a) axis=1
    z = cumsum(b) axis=1
    return y, z)",
               R"(
    @3: 128 bytes
    @4: 128 bytes
    map [4, 8]
      f32 t0 = load f32[8, 1]
      f32 t1 = exp(t0)
      store t1 to f32[1, 4]
      reads @0, writes @3
    map [4, 8]
      f32 t0 = load f32[1, 4]
      f32 t1 = t0
      store t1 to f32[8, 1]
      reads @3, writes @4
    running_sums
      load [4, 8, 1] as f32[8, 1, 1]
      store [4, 8, 1] as f32[8, 1, 1]
      reads @4, writes @1
    running_sums
      load [8, 4, 1] as f32[4, 1, 1]
      store [8, 4, 1] as f32[4, 1, 1]
      reads @3, writes @2)");
}

}  // namespace
}  // namespace kiln::test
