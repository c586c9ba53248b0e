#include "runtime/engine/warm.h"

#include <map>
#include <set>

#include "cache/file.h"
#include "runtime/backends/driver.h"
#include "runtime/backends/signature.h"
#include "runtime/core/text.h"
#include "runtime/engine/bind_arguments.h"
#include "runtime/engine/bundled_operators.h"
#include "runtime/engine/folded.h"
#include "runtime/engine/survey.h"
#include "runtime/jit/binary_store.h"
#include "runtime/jit/stored_form.h"
#include "runtime/jit/workers.h"
#include "runtime/request/manifest.h"
#include "runtime/request/record.h"
#include "runtime/user/definition.h"

namespace kiln {
namespace {

struct Job {
  Source source;
  const Target* target;
  /// The launches whose arguments only the binary can check.
  std::vector<KernelCall> unbound{};
  std::optional<Error> failure{};
};

/// The distinct kernels that some records need, by their keys in a bundle.
struct Work {
  std::vector<Target> targets;
  const Options& options;
  const Log& log;
  StoredTunings tunings;
  std::map<std::string, Job> jobs{};
  std::set<std::string> records{};
  /// As JSON, by their labels in a bundle's notes.
  std::map<std::string, std::string> definitions{};

  Job& add(const Source& source, const Target& target) {
    return jobs.emplace(portable_key(source, target).bytes(), Job{source, &target}).first->second;
  }

  static void add_launch(Job& job, const KernelCall& launch) {
    if (!launch.unbound.types.empty()) job.unbound.push_back(launch);
  }

  void add(const Computation& given, Specialize mode, const Target& target) {
    const Computation computation = fold(given, target);
    for (const Source& source : prelude_sources(computation, target)) add(source, target);
    if (!computation.lengths.empty()) {
      for (const Survey::Need& need :
           survey(computation, Constants::any, target, tunings, Parallelism::of(options), log)
               .kernels)
        add_launch(add(need.source, target), need.dispatch);
      return;
    }
    Compilation compilation(computation, target, tunings);
    for (const Variant variant : variants_to_warm(mode)) {
      const Executable& executable = compilation.executable(variant);
      std::vector<Job*> added;
      for (const Source& source : executable.kernels.sources) added.push_back(&add(source, target));
      for (const passes::Dispatch& dispatch : executable.dispatches)
        add_launch(*added[dispatch.source], dispatch);
    }
    // A run may have other constants. For those, the variants that serve the most will do.
    if (compilation.depends_on_constants()) {
      add(computation.for_any_numbers(), mode == Specialize::exact ? mode : Specialize::dynamic,
          target);
    }
  }

  void add(const request::Field& root, const std::filesystem::path& folder) {
    const request::Record record = request::read_record(root, folder, targets[0].wave_size);
    if (const auto* source = std::get_if<Source>(&record.what)) {
      for (const Target& target : targets) add(*source, target);
      records.insert(request::record_of(*source));
      return;
    }
    const auto& computation = std::get<Computation>(record.what);
    const Specialize mode = record.mode.value_or(*options.specialize);
    const auto used = computation.definitions();
    for (const Target& target : targets) {
      if (used.empty() || target.wave_size == targets[0].wave_size) {
        add(computation, mode, target);
      } else {  // The outputs' shapes may go by the wave's size.
        add(std::get<Computation>(request::read_record(root, folder, target.wave_size).what), mode,
            target);
      }
    }
    records.insert(request::record_of(computation,
                                      lower(computation.at_longest(), targets[0].wave_size), mode));
    for (const auto& [name, definition] : used)
      definitions[std::string(definition_label) + name] = definition->json;
  }
};

/// Runs the jobs, and puts each binary into `bundle` if there is one.
void run_jobs(Work& work, BinaryStore& store, const WarmOptions& how, WarmReport& report,
              cache::Bundle* bundle) {
  std::vector<std::pair<const std::string, Job>*> jobs;
  for (auto& keyed : work.jobs) jobs.push_back(&keyed);
  std::mutex mutex;
  std::size_t done = 0;
  const auto run = [&](std::size_t index, CompileWorker* worker) {
    auto& [key, job] = *jobs[index];
    std::unique_lock lock(mutex, std::defer_lock);
    try {
      const BinaryStore::Obtained obtained = store.obtain(job.source, *job.target, worker);
      if (obtained.origin == Origin::disk) store.share(job.source, *job.target, obtained.binary);
      for (KernelCall& launch : job.unbound)
        bind_arguments(launch, obtained.binary.kernels.front(),
                       parameter_types(obtained.binary, 0));
      lock.lock();
      ++(obtained.origin == Origin::compiler ? report.compiled : report.cached);
      if (bundle != nullptr) bundle->entries[key] = encode_binary(obtained.binary);
    } catch (const Error& error) {
      job.failure = error;
      lock.lock();
    }
    if (how.progress) how.progress(++done, jobs.size());
  };
  compile_in_parallel(jobs.size(), Parallelism::of(work.options), *work.options.command, run);
  for (const auto& [key, job] : work.jobs) {
    if (job.failure) report.failures.push_back(*job.failure);
  }
}

std::vector<Target> choose_targets(const std::vector<std::string>& names, const Options& options,
                                   const Log& log) {
  std::vector<Target> targets;
  for (const std::string& name : names) targets.push_back(find_target(name));
  if (targets.empty()) targets.push_back(open_driver(*options.device, log)->target());
  return targets;
}

cache::Key notes_on(const Work& work) {
  cache::Key notes;
  notes.add("version", KILN_VERSION).add("templates", kernel_templates_digest());
  std::set<std::string> names;
  for (const Target& target : work.targets) names.insert(target.full_name());
  for (const std::string& name : names) notes.add("target", name);
  for (const auto& [label, json] : work.definitions) notes.add(label, json);
  return notes.add("manifest", join(work.records, "\n"));
}

}  // namespace

WarmReport warm_resolved(std::string_view manifest, const WarmOptions& how,
                         const Options& options) {
  const Log log(options);
  std::vector<std::string> names = how.targets;
  cache::Key old_notes;
  // An old bundle's tunings outlast its kernels.
  Options with_old = options;
  with_old.log_level = LogLevel::off;
  with_old.remote.reset();
  if (cache::Bundle::has_magic(manifest)) {
    old_notes = cache::Bundle::decode(manifest).notes;
    with_old.bundle_bytes = manifest;
    manifest = old_notes.value("manifest");
    if (names.empty()) names = split(join(old_notes.values("target")), ", ");
  }
  // Opened first, so that a wrong path costs no compile.
  const std::filesystem::path path =
      how.bundle.empty() ? "" : weakly_canonical(absolute(how.bundle));
  std::optional<cache::StagedFile> file;
  if (exists(path) && !is_regular_file(path))
    reject("the bundle {} is not a regular file", quote(how.bundle.string()));
  if (!path.empty()) file.emplace(path.parent_path());

  BinaryStore tuned(with_old, Log(with_old));
  Work work{choose_targets(names, options, log), options, log, StoredTunings(tuned)};
  WarmReport report;
  report.failures = request::for_each_request(
      manifest, [&](const request::Field& root) { work.add(root, how.folder); });
  // An old bundle's records are sorted, so they no longer show which definition was the last.
  for (auto& [label, json] : work.definitions) {
    if (!old_notes.value(label).empty()) json = old_notes.value(label);
  }
  BinaryStore store(options, log);
  cache::Bundle bundle{notes_on(work), {work.tunings.found().begin(), work.tunings.found().end()}};
  run_jobs(work, store, how, report, file ? &bundle : nullptr);
  if (file && !report.failures.empty())
    log.warn(fmt::format("the bundle {} was not written, as it would be incomplete",
                         how.bundle.string()));
  if (file && report.failures.empty()) {
    file->write(bundle.encode());
    file->publish(path);
  }
  return report;
}

}  // namespace kiln
