#include "runtime/api/stream.h"

#include <algorithm>

#include "runtime/api/handles.h"

namespace kiln {
namespace {

/// Past this size a kernel takes long enough to hide the driver's allocator.
constexpr std::size_t largest_spare_block = std::size_t{4} << 20;
constexpr std::size_t spare_blocks = 32;

}  // namespace

struct detail::EventState {
  explicit EventState(const StreamState& stream)
      : driver(stream.driver), native(driver->record_event(stream.native)) {}
  EventState(const EventState&) = delete;
  EventState& operator=(const EventState&) = delete;
  ~EventState() { driver->destroy(native); }

  NativeEvent on(const Driver& other) const {
    if (driver->target().backend != other.target().backend) {
      reject("an event of {} cannot be used with {}", driver->info().id, other.info().id);
    }
    return native;
  }

  std::shared_ptr<Driver> driver;
  NativeEvent native;
};

detail::StreamState::StreamState(std::shared_ptr<Driver> driver, NativeStream native, bool owned)
    : driver(std::move(driver)), native(native), owned_(owned) {
  spare_.reserve(spare_blocks);  // So that release() cannot throw.
}

detail::StreamState::~StreamState() {
  for (const Block& block : spare_) driver->free(block.memory, native);
  if (!owned_) return;
  driver->faults().forget(native);
  driver->destroy(native);
}

detail::StreamState::Block detail::StreamState::allocate(std::size_t bytes) {
  if (bytes == 0) return {};
  // A graph replays long after its capture, so the driver has to know of all the memory it uses.
  // On the host, malloc is as fast as this, and lets the sanitizers see every tensor.
  const bool reusable = bytes <= largest_spare_block && driver->target().backend != Backend::host &&
                        !driver->has_allocator() && !driver->is_capturing(native);
  if (reusable) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(spare_.rbegin(), spare_.rend(), bytes, &Block::bytes);
    if (found != spare_.rend()) {
      const Block block = *found;
      spare_.erase(std::next(found).base());
      return block;
    }
  }
  return {driver->allocate(bytes, native), bytes, reusable};
}

void detail::StreamState::release(const Block& block) noexcept {
  void* surplus = block.memory;
  if (block.reusable) {
    const std::scoped_lock lock(mutex_);
    surplus = spare_.size() == spare_blocks ? spare_.front().memory : nullptr;
    if (surplus != nullptr) spare_.erase(spare_.begin());
    spare_.push_back(block);
  }
  if (surplus != nullptr) driver->free(surplus, native);
}

NativeStream native_stream(const Stream& stream, const Driver& driver) {
  if (!stream) return nullptr;
  const detail::StreamState& state = state_of(stream);
  if (!state.driver->same_device(driver)) {
    reject("the stream belongs to {}, and the work to {}", state.driver->info().id,
           driver.info().id);
  }
  return state.native;
}

void Stream::synchronize() const {
  const detail::StreamState& stream = state_of(*this);
  stream.driver->synchronize(stream.native);
  check();
}

void Stream::check() const {
  state_of(*this).driver->faults().check(native_stream(*this, *state_of(*this).driver));
}

Event Stream::record() const {
  return make_handle<Event>(std::make_shared<detail::EventState>(state_of(*this)));
}

void Stream::wait(const Event& event) const {
  const detail::StreamState& stream = state_of(*this);
  stream.driver->wait(stream.native, state_of(event).on(*stream.driver));
}

void* Stream::native() const noexcept {
  return *this ? detail::HandleAccess::of(*this)->native : nullptr;
}

void Event::synchronize() const {
  const detail::EventState& event = state_of(*this);
  event.driver->synchronize(event.native);
}

double Event::milliseconds_since(const Event& earlier) const {
  earlier.synchronize();
  synchronize();
  const detail::EventState& event = state_of(*this);
  return event.driver->milliseconds_between(state_of(earlier).on(*event.driver), event.native);
}

}  // namespace kiln
