-- A sweep with options, shown as a pivot: does the layout of A matter?
local bb = require "blasbench"

local opt = bb.options {
  size = { bb.range "128:512:x2", "m, n and k" },
  type = { { "f32", "f64" }, "precisions" },
}

local results =
  bb.sweep { routine = "gemm", type = opt.type, size = opt.size, transa = { "N", "T" } }

print(results:pivot { rows = "size", columns = { "type", "transa" }, value = "gflops" })
