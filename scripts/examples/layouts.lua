-- Does the layout of A matter? This sweep takes options, and prints its rates as a pivot table.
local bb = require "blasbench"

local opt = bb.options {
  size = { bb.range "128:512:x2", "m, n and k" },
  type = { { "f32", "f64" }, "precisions" },
}

local results =
  bb.sweep { routine = "gemm", type = opt.type, size = opt.size, transa = { "N", "T" } }

print(results:pivot { rows = "size", columns = { "type", "transa" }, value = "gflops" })
