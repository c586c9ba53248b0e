#include <algorithm>
#include <system_error>

#include "cache/file.h"
#include "runtime/backends/backends.h"
#include "runtime/backends/elf.h"
#include "runtime/backends/host/identity.h"
#include "runtime/backends/host/shared_arrays.h"
#include "runtime/backends/translation_unit.h"
#include "runtime/backends/workshop.h"
#include "runtime/core/error.h"
#include "runtime/core/process.h"
#include "runtime/core/text.h"

namespace kiln::host {
namespace {

namespace fs = std::filesystem;

constexpr const char* compiler_variable = "KILN_HOST_COMPILER";

/// No folder is searched for headers, and no empty variable is taken for a path.
Variables compilers_environment() {
  Variables changes = {
      {"CPATH", ""}, {"C_INCLUDE_PATH", ""}, {"CPLUS_INCLUDE_PATH", ""}, {"PATH", program_path()}};
  for (const char* name : {"TMPDIR", "GCC_EXEC_PREFIX", "COMPILER_PATH"})
    changes[name] = environment(name);
  return changes;
}

std::string with_entry_points(const TranslationUnit& unit) {
  std::string text = fmt::format(
      "#include <kiln/platform/host_entry.h>\n{}\n#line 1 \"kernel names\"\n", unit.text);
  for (std::size_t i = 0; i < unit.kernels.size(); ++i)
    text += fmt::format("KILN_HOST_ENTRY({}, {})\n", i, unit.kernels[i]);
  return text;
}

/// From the record that KILN_HOST_ENTRY left in the binary.
KernelSymbol read_kernel(std::string_view code, const std::string& name, std::size_t number) {
  KernelSymbol kernel{name, fmt::format("kiln_entry_{}", number), {}};
  const std::string_view record = elf::section(code, fmt::format(".kiln.parameters.{}", number));
  const auto word = [&](std::size_t index) { return elf::read<std::uint32_t>(record, index * 4); };
  for (std::size_t i = 0; i < word(0); ++i)
    kernel.append_parameter(word(1 + 2 * i), word(2 + 2 * i));
  return kernel;
}

/// They are written to a folder, which is nothing that the user has.
std::string with_headers_own_names(std::string log) {
  constexpr std::string_view folder = "include/";
  for (std::size_t at = 0; (at = log.find(folder, at)) != std::string::npos; ++at) {
    const std::string_view before = std::string_view(log).substr(0, at);
    if (before.empty() || before.ends_with('\n') || before.ends_with(" from "))
      log.erase(at, folder.size());
  }
  return log;
}

class SystemCompiler final : public Compiler {
 public:
  // A sanitizer build of Kiln instruments its kernels too, through KILN_HOST_BUILD_FLAGS.
  explicit SystemCompiler(fs::path path)
      : path_(std::move(path)),
        flags_(split(KILN_HOST_BUILD_FLAGS " " + environment("KILN_HOST_FLAGS"), " ")),
        identity_(identity_of(path_, flags_)) {}

  std::string location() const override { return path_.string(); }
  const std::string& identity() const override { return identity_; }
  Variables variables() const override { return {{compiler_variable, path_}}; }

  Binary compile(const Source& source, const Target& target) override {
    Binary binary = build_as_needed(source, Backend::host, [&](const Source& given) {
      return Binary{build(given, target, Product::library), {}};
    });
    for (std::size_t i = 0; i < source.kernels.size(); ++i) {
      binary.kernels.push_back(read_kernel(binary.code, source.kernels[i], i));
    }
    return binary;
  }

  std::string assembly(const Source& source, const Target& target) override {
    const auto to_text = [&](const Source& given) {
      return Binary{build(given, target, Product::assembly), {}};
    };
    return build_as_needed(source, Backend::host, to_text).code;
  }

 private:
  enum class Product { library, assembly };

  std::string build(const Source& source, const Target& target, Product product) const {
    try {
      return build_in(Workshop(), source, target, product);
    } catch (const std::system_error& error) {
      fail(ErrorKind::io, "compiling for the host needs a writable TMPDIR: {}", error.what());
    }
  }

  std::string build_in(const Workshop& workshop, const Source& source, const Target& target,
                       Product product) const {
    const TranslationUnit unit(source, Backend::host);
    for (const Header& header : unit.headers)
      workshop.create(fs::path("include") / header.name).write(header.text);
    workshop.create("kernel.cpp").write(with_entry_points(unit));

    // Hidden visibility keeps a template's __shared__ array to its own module, where another
    // module may have one of the same name and a different size.
    std::vector<std::string> command = {path_.string(),
                                        "-O2",
                                        "-pipe",
                                        "-shared",
                                        "-fPIC",
                                        "-fvisibility=hidden",
                                        "-fno-exceptions",
                                        "-fno-math-errno",
                                        "-fno-strict-aliasing",
                                        "-Wno-unknown-pragmas",
                                        "-nostdinc",
                                        "-Iinclude",
                                        fmt::format("-DKILN_HOST_WAVE_SIZE={}", target.wave_size)};
    command.insert(command.end(), flags_.begin(), flags_.end());
    command.insert(command.end(), unit.options.begin(), unit.options.end());
    const auto run = [&](std::vector<std::string> words, std::string_view ending) {
      words.insert(words.begin(), command.begin(), command.end());
      std::ranges::move(split(ending, " "), std::back_inserter(words));
      run_compiler(words, workshop, source);
    };
    if (product == Product::assembly) {
      run(workshop.listing_options(), "kernel.cpp -o kernel.so -S -fno-asynchronous-unwind-tables");
    } else if (may_have_extern_shared(source)) {
      command.push_back(fmt::format("-DKILN_HOST_SHARED_BYTES={}", target.shared_bytes));
      run(workshop.listing_options(), "kernel.cpp -o kernel.o -c");
      run(shared_array_aliases(cache::read_file(workshop.path() / "kernel.o")),
          "kernel.o -o kernel.so -Wl,--as-needed -lm");
    } else {
      run(workshop.listing_options(), "kernel.cpp -o kernel.so -Wl,--as-needed -lm");
    }

    const std::vector<fs::path> files = workshop.files_read();
    if (files.empty()) {
      fail(ErrorKind::unavailable,
           "{} did not list the files that it read; a wrapper must pass on -MD and -MF",
           location());
    }
    require_inside(workshop.path(), files);
    return cache::read_file(workshop.path() / "kernel.so");
  }

  void run_compiler(const std::vector<std::string>& command, const Workshop& workshop,
                    const Source& source) const {
    const cache::File log = workshop.create("log");
    Process compiler(command, {.output = log.descriptor(), .error = log.descriptor()},
                     workshop.path(), compilers_environment());
    if (const auto failure = compiler.wait()) {
      report_compile_error(fmt::format("{} {} compiling {} for the host", location(), *failure,
                                       source.kernels.front()),
                           with_headers_own_names(cache::read_file(log.path())), Backend::host);
    }
  }

  fs::path path_;
  std::vector<std::string> flags_;
  std::string identity_;
};

}  // namespace

std::unique_ptr<Compiler> find_compiler() {
  const std::string chosen = environment(compiler_variable);
  const std::vector<std::string> names =
      chosen.empty() ? split("c++ g++ clang++", " ") : std::vector{chosen};
  for (const std::string& name : names) {
    if (const auto path = find_program(name)) return std::make_unique<SystemCompiler>(*path);
  }
  fail(ErrorKind::unavailable,
       "a C++ compiler ({}) was not found in PATH. Install g++, or set KILN_HOST_COMPILER to one",
       join(names, " or "));
}

}  // namespace kiln::host
