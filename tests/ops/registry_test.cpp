#include "runtime/ops/registry.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <kiln/error.h>

#include <thread>

#include "runtime/ops/elementwise.h"
#include "runtime/ops/formula/functors.h"

namespace kiln::ops {
namespace {

Operator sine_named(std::string name, Group group = Group::custom) {
  Operator op = unary(elementary("sin"), Typing::floating, "The sine");
  op.name = std::move(name);
  op.group = group;
  op.gradient = from_input(gradient("sin_backward"));
  return op;
}

std::vector<std::string> names_in(const Registry& registry) {
  std::vector<std::string> names;
  for (const SharedOperator& op : registry.all()) names.push_back(op->name);
  return names;
}

TEST(Registry, ARowBringsItsGradient) {
  Registry own;
  const Operator& forward = own.add(sine_named("my.sine"));
  const Operator& backward = *own.find("my.sine_backward");
  EXPECT_EQ(own.find("my.sine").get(), &forward);
  EXPECT_EQ(backward.forward, &forward);
  EXPECT_THAT(backward.inputs, testing::ElementsAre("g", "x"));
  EXPECT_EQ(samples_of(backward).at(0).inputs.size(), 2U);
}

TEST(Registry, ATakenNameIsRefusedAndNothingIsAdded) {
  Registry own;
  own.add({.name = "my.sine_backward"});
  EXPECT_THROW(own.add({.name = "my.sine_backward"}), Error);
  EXPECT_THROW(own.add(sine_named("my.sine")), Error);
  EXPECT_THAT(names_in(own), testing::ElementsAre("my.sine_backward"));
  EXPECT_THROW(registry().add(sine_named("sin")), Error);
}

TEST(Registry, AnUnknownNameGetsTheNearest) {
  Registry own;
  own.add(sine_named("my.sine"));
  EXPECT_THAT([&] { own.find("my.sin"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("did you mean 'my.sine'")));
}

TEST(Registry, RowsAreListedByGroup) {
  Registry own;
  own.add(sine_named("a"));
  own.add(sine_named("b", Group::unary));
  EXPECT_THAT(names_in(own), testing::ElementsAre("b", "b_backward", "a", "a_backward"));
}

TEST(Registry, ARowStaysPutWhileAnotherThreadAdds) {
  Registry own;
  const Operator* first = &own.add(sine_named("first"));
  std::thread adder([&] {
    for (int i = 0; i < 1000; ++i) own.add(sine_named("my." + std::to_string(i)));
  });
  for (int i = 0; i < 1000; ++i) EXPECT_EQ(own.find("first").get(), first);
  adder.join();
  EXPECT_EQ(own.all().size(), 2002U);
}

}  // namespace
}  // namespace kiln::ops
