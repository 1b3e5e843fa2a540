-- Two CPU libraries in one table, with the speed-up over the first, and a chart.
local bb = require "blasbench"

local opt = bb.options {
  size = { bb.range "64:512:x2", "m, n and k" },
  chart = { "libraries.svg", "the file for the chart" },
}

-- With --library A --library B, those take the place of these two.
local libraries = bb.settings().libraries or { "libopenblas.so.0", "libblis.so.4" }

local results =
  bb.sweep { routine = "dgemm", device = "cpu", size = opt.size, library = libraries, threads = 1 }
results = results:speedup { library = libraries[1] }
if not bb.settings().dry_run then
  results:chart({ x = "size", y = "gflops", series = "library" }):save(opt.chart)
end
return results
