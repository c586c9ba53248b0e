#include "runtime/api/loading.h"

#include "runtime/api/runtime.h"
#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/core/overloaded.h"
#include "runtime/engine/folded.h"

namespace kiln {
namespace {

/// All the memory that a tensor spans, a piece at a time. `make` is also told the piece's start.
template <class Make>
void fill_pieces(const Tensor& tensor, const Make& make) {
  constexpr std::int64_t piece = std::int64_t{1} << 23;
  const Reach reach = reach_of(tensor.spec());
  std::vector<std::byte> bytes;
  for (std::int64_t done = 0; done < reach.size(); done += piece) {
    const std::int64_t count = std::min(piece, reach.size() - done);
    bytes.resize(static_cast<std::size_t>(count) * size_of(tensor.dtype()));
    make(bytes, static_cast<std::uint64_t>(done));
    tensor.view({count}, {}, reach.begin + done).write(bytes);
  }
}

void fill_from(const Tensor& tensor, const request::NpyFile& file) {
  const std::string elements = request::read_npy_elements(file.path, file.header);
  // Fortran's order is the row-major order of the transpose.
  const auto reversed = [](const Dims& dims) { return Dims(dims.rbegin(), dims.rend()); };
  const Tensor in_order = is_row_major(file.header.spec)
                              ? tensor
                              : tensor.view(reversed(tensor.shape()), reversed(tensor.strides()));
  in_order.write(std::as_bytes(std::span(elements)));
}

}  // namespace

void require_values(const request::Input& input, request::SafetensorsFiles& files) {
  const auto* spec = std::get_if<TensorSpec>(&input.spec);
  if (spec != nullptr && input.values.index() == 0 && !input.is_state)
    reject("{}: to be run, a tensor needs one of data, file and random", input.place);
  if (const auto* stored = std::get_if<request::StoredTensor>(&input.values))
    at_place(input.place, [&] { request::check_stored(*stored, spec->dtype, spec->shape, files); });
}

void require_room(const request::Request& request, const DeviceInfo& device) {
  std::uint64_t bytes = 0;
  const auto count = [&](const TensorSpec& spec) {
    bytes += static_cast<std::uint64_t>(reach_of(spec).size()) * size_of(spec.dtype);
  };
  for (const request::Input& input : request.inputs) {
    if (const auto* spec = std::get_if<TensorSpec>(&input.spec)) count(*spec);
  }
  // A range's outputs are made only when it is run.
  for (std::size_t i = 0; i < request.outputs.size() && request.computation.lengths.empty(); ++i) {
    if (!request.outputs[i].in_place) count(request.computation.outputs[i]);
  }
  if (bytes > device.memory_bytes) {
    fail(ErrorKind::limit, "the request's tensors take {} bytes, past the {} of {}", bytes,
         device.memory_bytes, device.id);
  }
}

Tensor allocate_as(const Runtime& runtime, const TensorSpec& spec) {
  const Reach reach = reach_of(spec);
  const auto skipped = static_cast<std::int64_t>(spec.align % widest_access / size_of(spec.dtype));
  return runtime.empty({spec.dtype, {skipped + reach.size()}})
      .view(spec.shape, spec.strides, skipped - reach.begin);
}

void fill(const Tensor& tensor, const request::Input& input, request::SafetensorsFiles& files) {
  std::visit(
      Overloaded{
          [&](std::monostate) {
            if (input.is_state) fill_pieces(tensor, [](const auto&...) {});
          },
          [&](const std::string& elements) { tensor.write(std::as_bytes(std::span(elements))); },
          [&](const request::NpyFile& file) { fill_from(tensor, file); },
          [&](const request::StoredTensor& stored) {
            files.with_elements(stored, [&](auto elements) { tensor.write(elements); });
          },
          [&](const request::Random& random) {
            fill_pieces(tensor, [&](auto& bytes, auto start) { random.fill(bytes, start); });
          }},
      input.values);
}

void load_constants(const Runtime& runtime, const request::Request& request,
                    const Computation& folded) {
  state_of(runtime).constants.make(folded, [&](std::size_t number) {
    const request::Input& input = request.inputs[request.inputs.size() - folded.frozen + number];
    Tensor tensor = allocate_as(runtime, std::get<TensorSpec>(input.spec));
    fill(tensor, input, *request.files);
    return tensor;
  });
}

}  // namespace kiln
