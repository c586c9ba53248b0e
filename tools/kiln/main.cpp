// The kiln command's arguments.

#include <kiln/define.h>
#include <kiln/reports.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>

#include "commands.h"
#include "output.h"
#include "progress_bar.h"

namespace kiln::tool {
namespace {

/// Ctrl-C ends the command as it would have, but leaves no bar behind.
void erase_bar_on_interrupt() {
  const auto handler = [](int signal) {
    terminal::erase_bar();
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  };
  if (std::signal(SIGINT, handler) == SIG_IGN) std::signal(SIGINT, SIG_IGN);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "kiln " + std::string(version()));
    app_.require_subcommand(1);

    CLI::App& run = command(app_, "run", "Run a JSON request", tool::run);
    run.add_option("FILE", given_.file, "The request, or a model's folder; - is standard input")
        ->required();
    run.add_flag("--lines", given_.lines,
                 "One request a line, and one reply a line, as for a .jsonl file");

    CLI::App& warm =
        command(app_, "warm", "Compile what some requests need, with no GPU", tool::warm);
    warm.add_option("FILE", given_.file,
                    "A request, an array of them, JSON Lines, a bundle, or a model's folder")
        ->required();
    list_option(warm, "--target", given_.targets, "As in sm_90, gfx942 or host; may be repeated");
    warm.get_option("--bundle")->description("Write the kernels to this bundle");
    command(app_, "compile-worker", "", tool::compile_worker).group("");

    CLI::App& explain = command(
        app_, "explain", "Show a request's kernels, and whether they are cached", tool::explain);
    explain
        .add_option("FILE", given_.file,
                    "A request, an array of them, JSON Lines, or a model's folder")
        ->required();
    explain.add_option("--target", given_.name, "As in sm_90; by default, the device's");
    explain
        .add_option(
            "--after", given_.after,
            "Show the graph after lower, narrow, simplify, fuse-attention, partition, round, "
            "lay-out, fuse-prologues, pair-products, fuse-norms, join-scatters, configure, order "
            "or assign-memory")
        ->type_name("PASS");
    explain.add_flag("--assembly", given_.assembly,
                     "Show each kernel's PTX or instructions in place of its source");

    CLI::App& cache =
        *app_.add_subcommand("cache", "Look after the disk cache")->require_subcommand(1);
    command(cache, "stats", "Show its size", tool::cache_stats);
    command(cache, "list", "List its entries", tool::cache_list);
    command(cache, "verify", "Check every entry", tool::cache_verify);
    command(cache, "prune", "Remove what is damaged, abandoned or over the cap", tool::cache_prune);
    command(cache, "clear", "Remove every entry", tool::cache_clear);
    add_settings(cache);

    command(app_, "ops", "List the operators", tool::ops)
        .add_option("NAME", given_.name, "Describe only this one");
    command(app_, "info", "Show the devices, the compilers and the cache", tool::info);

    CLI::App& bench =
        command(app_, "bench", "Time a request, or the reference workloads", tool::bench);
    bench.add_option("FILE", given_.file, "A request, a .jsonl file of them, or a model's folder");
    list_option(bench, "--only", given_.only, "Names of reference workloads")->excludes("FILE");
    bench.add_flag("--no-check", given_.no_check, "Do not check the outputs");
    bench.add_flag("--list", given_.list, "Print the reference workloads as requests, one a line")
        ->excludes("FILE");
    report_option(bench)->excludes("FILE", "--list");

    CLI::App& tune = command(
        app_, "tune", "Find the fastest plans for some requests, and store them", tool::tune);
    tune.add_option("FILE", given_.file,
                    "A request, an array of them, JSON Lines, or a model's folder")
        ->required();

    CLI::App& check = command(app_, "check", "Test the operators on the device", tool::check);
    list_option(check, "--only", given_.only, "Names of operators; each brings its gradient");
    list_option(check, "--dtype", given_.dtypes, "Only these dtypes");
    report_option(check);
  }

  int execute(int count, char** arguments) {
    try {
      app_.parse(count, arguments);
    } catch (const CLI::Success& help) {
      return app_.exit(help);
    } catch (const CLI::ParseError& error) {
      throw Error(ErrorKind::invalid_argument, std::string(error.what()) + "; see kiln --help");
    }
    // The library is silent by default, but the command's user should hear of trouble.
    const char* level = std::getenv("KILN_LOG");
    if (!given_.options.log_level && (level == nullptr || *level == '\0'))
      given_.options.log_level = LogLevel::warning;
    // This path stays valid even if the program's file is replaced meanwhile.
    given_.options.command = "/proc/self/exe";
    terminal::report_to_bar(given_.options);
    for (const std::string& file : given_.definitions) define_file(file);
    return chosen_(given_);
  }

 private:
  using Action = int (*)(const Invocation&);

  CLI::App& command(CLI::App& parent, const char* name, const char* summary, Action action) {
    CLI::App& command = *parent.add_subcommand(name, summary);
    command.callback([this, action] { chosen_ = action; });
    add_settings(command);
    return command;
  }

  static CLI::Option* list_option(CLI::App& command, const char* name,
                                  std::vector<std::string>& words, const char* summary) {
    return command.add_option(name, words, summary)->allow_extra_args(false)->delimiter(',');
  }

  CLI::Option* report_option(CLI::App& command) {
    const auto set = [this](const std::string& name) { given_.report = name; };
    return command
        .add_option_function<std::string>("--report", set,
                                          "Add the results to this file, for sending in")
        ->type_name("FILE");
  }

  void add_settings(CLI::App& command) {
    command.add_flag_callback(
        "--json", [this] { given_.json = true; }, "Print JSON instead of a table");
    setting(command, "device", "DEVICE", "auto, host, host64, cuda[:N] or hip[:N]");
    setting(command, "cache-dir", "DIR", "Where compiled kernels are kept");
    setting(command, "cache-size", "SIZE", "The cache's cap, as in 2G");
    setting(command, "pool-size", "SIZE", "The freed GPU memory that is kept for reuse");
    setting(command, "specialize", "MODE", "auto, exact or dynamic");
    setting(command, "bundle", "FILE", "Take kernels from this bundle");
    setting(command, "record", "FILE", "Append each distinct call to this file, as input for warm");
    command
        .add_option("--define", given_.definitions,
                    "Add the operators that this file defines; may be repeated")
        ->allow_extra_args(false)
        ->type_name("FILE")
        ->group("Settings");
    setting(command, "remote", "URL", "A cache shared by many machines: redis://HOST");
    command
        .add_option_function<unsigned>(
            "-j,--jobs", [this](unsigned jobs) { given_.options.jobs = jobs; },
            "Kernels that compile at once; by default, one for each core")
        ->check(CLI::Range(1, 1024))
        ->group("Settings");
    setting(command, "log", "LEVEL", "debug, info, warning, error or off");
    command
        .add_flag_callback(
            "--no-compile", [this] { given_.options.no_compile = true; },
            "A kernel that is not stored is an error")
        ->group("Settings");
  }

  void setting(CLI::App& command, const std::string& name, const char* value, const char* summary) {
    const auto set = [this, name](const std::string& text) { given_.options.set(name, text); };
    command.add_option_function<std::string>("--" + name, set, summary)
        ->type_name(value)
        ->group("Settings");
  }

  CLI::App app_{"Kiln compiles GPU kernels for each dtype and shape, caches them and runs them.",
                "kiln"};
  Invocation given_;
  Action chosen_ = nullptr;
};

}  // namespace
}  // namespace kiln::tool

int main(int count, char** arguments) {
  // A file that outgrows its quota is then an error like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  kiln::tool::erase_bar_on_interrupt();
  try {
    return kiln::tool::CommandLine().execute(count, arguments);
  } catch (const kiln::Error& error) {
    return kiln::tool::report_failure(error);
  } catch (const std::exception& error) {
    return kiln::tool::report_failure({kiln::ErrorKind::internal, error.what()});
  }
}
