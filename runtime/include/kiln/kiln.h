// All of Kiln's public API.
#pragma once

#include <kiln/cache.h>
#include <kiln/define.h>
#include <kiln/dtype.h>
#include <kiln/error.h>
#include <kiln/graph.h>
#include <kiln/length.h>
#include <kiln/model.h>
#include <kiln/module.h>
#include <kiln/operand.h>
#include <kiln/options.h>
#include <kiln/plan.h>
#include <kiln/reports.h>
#include <kiln/requests.h>
#include <kiln/runtime.h>
#include <kiln/stream.h>
#include <kiln/tensor.h>
#include <kiln/warm.h>
