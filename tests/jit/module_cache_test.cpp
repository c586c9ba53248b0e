#include "runtime/jit/module_cache.h"

#include "runtime/core/options.h"
#include "tests/support/support.h"

namespace kiln::test {
namespace {

TEST(ModuleCache, AModuleWithVariablesIsNotLoadedTwiceWhileItIsHeld) {
  const Options options = resolve(options_for("host"));
  const Log log(options);
  BinaryStore store(options, log);
  ModuleCache cache(open_driver("host", log), store, 1);
  const Source counter{"__device__ int calls; __global__ void k() { ++calls; }", {"k"}};

  LoadedModule held = cache.obtain(counter).module;
  cache.obtain({"__global__ void other() {}", {"other"}});
  EXPECT_EQ(cache.obtain(counter).module, held);

  const LoadedModule::weak_type watched = held;
  held.reset();
  EXPECT_TRUE(watched.expired());
  EXPECT_EQ(cache.obtain(counter).module->variables.size(), 1U);
}

}  // namespace
}  // namespace kiln::test
