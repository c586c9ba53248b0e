// The progress bar of the command and of the Python package. It takes the last line of standard
// error, if that is a terminal, and leaves nothing behind.
#pragma once

#include <kiln/options.h>

#include <cstddef>
#include <string_view>

namespace kiln::terminal {

void draw_bar(std::string_view what, std::size_t done, std::size_t total);
/// For whoever is about to write a line. A signal handler may call it.
void erase_bar();

/// Makes long work show the bar, and keeps log messages clear of it. Any callbacks that the options
/// have are still called.
void report_to_bar(Options& options);

}  // namespace kiln::terminal
