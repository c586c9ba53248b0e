// What the CUDA and HIP drivers share.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/backends/driver.h"
#include "runtime/backends/gpu_api.h"
#include "runtime/backends/gpu_pool.h"
#include "runtime/core/limits.h"

namespace kiln {

/// The address of each argument, which is one of the two forms that the vendors' launches take.
class ArgumentPointers {
 public:
  ArgumentPointers(std::span<const std::byte> arguments, std::span<const Parameter> parameters) {
    for (std::size_t i = 0; i < parameters.size(); ++i)
      pointers_[i] = const_cast<std::byte*>(arguments.data() + parameters[i].offset);
  }
  void** data() { return pointers_.data(); }

 private:
  std::array<void*, limits::argument_bytes> pointers_;
};

/// The other form: a list of tags and pointers that gives the arguments as one buffer.
class ArgumentBuffer {
 public:
  /// `end` is the vendor's tag for the end of the list.
  ArgumentBuffer(std::span<const std::byte> arguments, std::span<const Parameter> parameters,
                 std::uintptr_t end)
      : size_(parameters.empty() ? 0 : parameters.back().offset + parameters.back().size),
        list_{std::bit_cast<void*>(launch_buffer_pointer), const_cast<std::byte*>(arguments.data()),
              std::bit_cast<void*>(launch_buffer_size), &size_, std::bit_cast<void*>(end)} {}
  ArgumentBuffer(const ArgumentBuffer&) = delete;
  ArgumentBuffer& operator=(const ArgumentBuffer&) = delete;

  void** data() { return size_ > 0 ? list_.data() : nullptr; }

 private:
  std::size_t size_;
  std::array<void*, 5> list_;
};

/// A vendor's driver fills `api_`, calls initialise(), counts its multiprocessors and calls
/// start(). Its destructor calls stop().
class GpuDriver : public Driver {
 public:
  std::string version() const final;
  int multiprocessors() const final { return multiprocessors_; }
  void copy(void* to, const void* from, std::size_t bytes, NativeStream stream) final;
  NativeStream create_stream() final;
  void destroy(NativeStream stream) noexcept final;
  void synchronize(NativeStream stream) final;
  void synchronize_device() final;
  Capture capture_state(NativeStream stream) noexcept final;
  void keep_in_graph(NativeStream stream, const std::shared_ptr<void>& token) noexcept final;
  NativeEvent record_event(NativeStream stream) final;
  void destroy(NativeEvent event) noexcept final;
  void synchronize(NativeEvent event) final;
  void wait(NativeStream stream, NativeEvent event) final;
  double milliseconds_between(NativeEvent start, NativeEvent end) final;
  NativeModule load(std::string_view code) final;
  void unload(NativeModule module) noexcept final;
  NativeFunction function(NativeModule module, const std::string& symbol) final;
  void* variable(NativeModule module, const VariableSymbol& variable) final;
  Resources resources(NativeFunction function) final;
  Occupancy occupancy(NativeFunction function, const Geometry& geometry) final;
  std::unique_ptr<DriverGraph> create_graph() final;

 protected:
  /// Makes the device current on this thread, and then puts back any other that the program chose.
  class Scope {
   public:
    explicit Scope(GpuDriver& driver) : driver_(driver), previous_(driver.enter()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (previous_) driver_.leave(*previous_);
    }

   private:
    GpuDriver& driver_;
    std::optional<std::uintptr_t> previous_;
  };

  /// A Scope for calls that allocate, free or wait. Unless a thread says that it knows better, the
  /// vendors take one of those during a capture, in any thread, for a mistake, and end the capture.
  class RelaxedScope : Scope {
   public:
    explicit RelaxedScope(GpuDriver& driver) : Scope(driver), api_(driver.api_) {
      api_.swap_capture_mode(&mode_);
    }
    ~RelaxedScope() { api_.swap_capture_mode(&mode_); }

   private:
    const GpuApi& api_;
    int mode_ = capture_mode_relaxed;
  };

  void initialise(std::string_view vendor, int ordinal);
  void start(std::string_view vendor, int ordinal, std::string_view architecture);
  void stop() noexcept;
  void* take_from_pool(std::size_t bytes, NativeStream stream) final;
  void return_to_pool(void* memory, NativeStream stream) noexcept final;
  void set_pool_size(std::uint64_t bytes) final;
  void empty_pool() final;
  void* allocate_mapped(std::size_t bytes) final;
  /// The arguments come in one of the two forms that the vendors' launches take.
  void launch_with(NativeFunction function, const Geometry& geometry, NativeStream stream,
                   void** pointers, void** list);
  void check(int status, std::string_view doing) const {
    if (status != 0) report(status, doing);
  }
  /// One of the calls that a driver may lack.
  template <class Call>
  Call* require(Call* call, std::string_view purpose) const {
    if (call == nullptr) report_lack(purpose);
    return call;
  }
  int attribute_of(NativeFunction function, int attribute) const;

  /// Returns what leave() needs, if there is anything to put back.
  virtual std::optional<std::uintptr_t> enter() noexcept = 0;
  virtual void leave(std::uintptr_t previous) noexcept = 0;
  virtual int copy_async(void* to, const void* from, std::size_t bytes, NativeStream stream) = 0;
  virtual const char* status_name(int status) const = 0;
  /// These two are called within a Scope. `previous` is null for a graph's first node.
  virtual NativeNode add_node(NativeGraph graph, NativeNode previous,
                              const KernelLaunch& kernel) = 0;
  virtual void set_node(NativeGraphExec exec, NativeNode node, const KernelLaunch& kernel) = 0;

  GpuApi api_;
  int multiprocessors_ = 0;

 private:
  class Chain;

  [[noreturn]] void report_lack(std::string_view purpose) const;
  [[noreturn]] void report(int status, std::string_view doing) const;

  std::unique_ptr<GpuPool> pool_;
};

}  // namespace kiln
