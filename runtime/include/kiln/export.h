#pragma once

/// What the shared library exports.
#define KILN_API __attribute__((visibility("default")))
