#include "cache/entry.h"

#include "cache/bytes.h"
#include "tests/support/support.h"

namespace kiln::cache {
namespace {

TEST(Key, FieldsCannotRunTogether) {
  EXPECT_NE(Key().add("a", "bc").digest(), Key().add("ab", "c").digest());
  EXPECT_NE(Key().add("a", "").add("b", "").digest(), Key().add("a", "b").digest());
}

TEST(Entry, AnyFlippedBitOrCutIsFound) {
  const Key key = Key().add("source", "text");
  const std::string whole = encode_entry(key, "value");
  EXPECT_EQ(decode_value(whole, key), "value");
  EXPECT_THROW(decode_value(whole, Key().add("source", "other")), FormatError);
  EXPECT_THROW(decode_value(whole + '\0', key), FormatError);
  for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string damaged = whole;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    EXPECT_THROW(decode_value(damaged, key), FormatError) << bit;
    EXPECT_THROW(decode_value(whole.substr(0, bit / 8), key), FormatError) << bit;
  }
}

}  // namespace
}  // namespace kiln::cache
