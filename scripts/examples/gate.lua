-- A gate for CI: it exits with 1 unless each type's geometric mean reaches a rate.
local bb = require "blasbench"

local opt = bb.options { gflops = { 1, "the lowest geometric mean that passes" } }

local results = bb.sweep { routine = "gemm", type = { "f32", "f64" }, size = { 128, 256, 512 } }
if bb.settings().dry_run then
  return results
end
local means = results:summarize { by = "type", geomean = "gflops" }

-- A case that failed is left out of its mean, and must not help the gate to pass.
local failed = means:filter(function(mean)
  return mean.left_out or mean.geomean_gflops < opt.gflops
end)
bb.report {
  tables = { { title = "Means", rows = means, fields = { "type", "rows", "geomean_gflops" } } },
  passed = not failed[1],
  verdict = failed[1] and ("%s is below %s GFLOP/s"):format(failed[1].type, opt.gflops) or "passed",
}
