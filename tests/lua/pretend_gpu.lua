-- Runs a command on a simulated GPU. A GEMM takes 10 us there, and 1 us less for each further split
-- of its sum (split-K), down to 7 us. With four or more splits, it fails its check.
--
--     blasbench -e 'dofile "pretend_gpu.lua" "tune"' --size 512
local bb = require "blasbench"
local core = require "blasbench.core"

local cpu = core.open "cpu"
local INFO = { card = "Pretender", library_version = "cuBLAS 1.2.3", processors = 4 }

-- Returns the full spelling of an algorithm, or nil if the simulated library does not have it.
local function full_spelling(algo)
  return (algo == "h1" or algo == -1) and "a5" or algo:match "^a5.*"
end

function core.open(name)
  return { info = function() return bb.merge(cpu:info(), INFO, { device = name }) end }
end

function core.families()
  local family = { id = 5, max_option = 0, reductions = 2, tiles = {}, stages = {} }
  return { family, tile_names = {}, cluster_names = {} }
end

function core.algorithms(_, _, algos)
  local found = {}
  for index, algo in ipairs(algos) do
    found[index] = full_spelling(algo)
  end
  return found, found
end

function core.measure(candidates)
  for _, case in ipairs(candidates) do
    local row = case.row
    local algorithm = full_spelling(row.algo or -1)
    -- The classic API is as fast as the best algorithm if n is 1.
    if row.impl == "cublas" and row.n == 1 then
      algorithm = "a5-k3"
    end
    local splits = tonumber(algorithm:match "k(%d+)" or "1")
    row.checked, row.algorithm = case.check, algorithm
    if splits >= 4 and case.check then
      row.status, row.reason = "wrong", "as planned"
    else
      row.status, row.time_us, row.uncertainty = "ok", 11 - math.min(splits, 4), 0.001
    end
  end
end

return function(command)
  return load(bb.preset(command).source)()
end
