// The limits that docs/requests.md states.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::limits {

constexpr std::size_t rank = 8;
/// Of a tensor's elements, and of the memory that they span. Offsets stay far from overflow.
constexpr std::int64_t tensor_bytes = std::int64_t{1} << 40;
/// Of one contraction: more than a minute of any GPU's time.
constexpr std::int64_t products = std::int64_t{1} << 56;
constexpr std::size_t nesting = 32;
/// Of any JSON object or list that has no limit of its own and is no tensor's data, and of all the
/// levels of an id together.
constexpr std::size_t list_items = 65536;
/// Of all of one request's objects and lists together, but for its tensors' data.
constexpr std::size_t request_values = std::size_t{1} << 21;
/// Of the outputs that one reply holds as text.
constexpr std::int64_t reply_elements = std::int64_t{1} << 24;
constexpr std::size_t operators = 100'000;
/// Of a request's named inputs, and of its outputs.
constexpr std::size_t tensors = 2 * operators;
constexpr std::size_t lengths = 64;
/// Of ranges of lengths. Each combination of their values is planned.
constexpr std::int64_t length_combinations = std::int64_t{1} << 20;
constexpr std::int64_t operators_over_lengths = std::int64_t{1} << 26;
/// Of a user's source with all the files that it may include.
constexpr std::size_t source_bytes = std::size_t{32} << 20;
/// Of each list and object in an operator's definition.
constexpr std::size_t definition_items = 256;
/// Of the combinations of a definition's tunable parameters. Planning a call looks at each.
constexpr std::size_t candidates = 16384;
constexpr unsigned jobs = 1024;
constexpr std::size_t operands = 1024;
/// What every supported GPU takes as one kernel's parameters.
constexpr std::size_t argument_bytes = 4096;

}  // namespace kiln::limits
