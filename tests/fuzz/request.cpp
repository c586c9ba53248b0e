// From a manifest's text as far as the kernels' source.

#include "runtime/engine/folded.h"
#include "runtime/passes/pipeline.h"
#include "runtime/request/manifest.h"
#include "runtime/request/record.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kiln;
  const std::string_view text(data, size);
  // Files have a fuzzer of their own, and this one should open none.
  for (const std::string_view word : {"file", "model\"", "\\u00"}) {
    if (text.find(word) != std::string_view::npos) return 0;
  }
  const auto errors = request::for_each_request(text, [](const request::Field& root) {
    // A request's definitions could name files too, and would pile up in the registry.
    if (const auto define = root.find("define")) {
      const bool names_files = define->dump().find("include") != std::string::npos;
      if (!root.find("version") || !define->is_object() || names_files) return;
    }
    const request::Record record = request::read_record(root, {}, ops::usual_wave_size);
    const auto* computation = std::get_if<Computation>(&record.what);
    if (computation == nullptr) return;
    ir::Program program = lower(computation->at_longest());
    request::record_of(*computation, program, Specialize::automatic);
    const Target target = Target::parse("sm_90");
    if (const Computation folded = fold(*computation, target); folded.folded) {
      prelude_sources(folded, target);
      program = folded.folded->folding.body(std::move(program));
    }
    passes::Inspection inspection{.verifies = true};
    const passes::Tasks tasks = passes::merge_tasks(
        program, passes::plan_tasks(program, target, inspection), target, {}, inspection);
    for (const auto variant : {passes::Variant::exact, passes::Variant::any_alignment})
      passes::plan_kernels(program, tasks, target, variant, {}, inspection);
  });
  for (const Error& error : errors) {
    if (error.kind() != ErrorKind::invalid_argument && error.kind() != ErrorKind::limit)
      __builtin_trap();
  }
  return 0;
}
