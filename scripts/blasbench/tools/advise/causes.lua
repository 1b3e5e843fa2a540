-- Says why a GEMM takes the time that it does, from its row and from the kernel that ran.
local catalog = require "blasbench.schema.catalog"
local result_fields = require "blasbench.schema.result_fields"
local rewrites = require "blasbench.tools.advise.rewrites"
local statistics = require "blasbench.rows.statistics"
local text = require "blasbench.util.text"

---@class bb.Cause
---@field kind string A few words.
---@field evidence string A sentence with what was measured.

---What the search for causes needs beside the row.
---@class bb.CauseEnv
---@field sm_count integer
---@field measure fun(case: table<string, any>): bb.Row?

local causes = {}

---A last wave or a tile counts as a cause if it leaves less than this fraction of the work useful.
local MIN_USEFUL_FRACTION = 0.85
---A kernel counts as a fallback if the aligned call is this much faster with another one.
local MIN_FALLBACK_LOSS = 0.1
---A memory-bound call at this percentage of the peak has no other cause that matters.
local NEAR_PEAK_PERCENT = 70

---@param fraction number
---@return string
local function percent(fraction)
  return ("%.0f%%"):format(100 * fraction)
end

---@param row bb.Row
---@param case table<string, any>
---@param env bb.CauseEnv
---@return bb.Cause?
local function fallback_kernel(row, case, env)
  local kernel = result_fields.value(row, "kernel")
  local aligned_case, unaligned = rewrites.aligned(case)
  local aligned = kernel and unaligned[1] and env.measure(aligned_case)
  if not aligned or aligned.status ~= "ok" or aligned.kernel == kernel then
    return nil
  elseif not statistics.is_faster(aligned, row, MIN_FALLBACK_LOSS) then
    return nil
  end
  local message = "With %s, the data is not aligned to 16 bytes, and the library falls back to %s. "
    .. "Once it is aligned, the call runs %s, in %s us instead of %s."
  local evidence = message:format(
    table.concat(unaligned, ", "),
    kernel,
    aligned.kernel,
    text.rounded(aligned.time_us, 4),
    text.rounded(row.time_us, 4)
  )
  return { kind = "a fallback kernel", evidence = evidence }
end

---@param row bb.Row
---@param tile_m integer
---@param tile_n integer
---@return integer
local function count_tiles(row, tile_m, tile_n)
  return math.ceil(row.m / tile_m) * math.ceil(row.n / tile_n) * (row.batch or 1)
end

---Returns the kernel's tile, from the algorithm or from the kernel's name. A name may give it in
---either order, so the order that needs fewer tiles is taken.
---@param row bb.Row
---@return integer? tile_m
---@return integer tile_n
local function tile_of(row)
  local first, second = (row.algorithm or ""):match "tile (%d+)x(%d+)"
  local is_ordered = first ~= nil
  local kernel = result_fields.value(row, "kernel") or ""
  if not first then
    is_ordered = kernel:find "^nvjet" ~= nil
    first, second = kernel:match "%f[%d](%d%d+)x(%d+)"
  end
  local tile_m = math.tointeger(tonumber(first or ""))
  local tile_n = math.tointeger(tonumber(second or ""))
  if not (tile_m and tile_n) or tile_m * tile_n == 0 then
    return nil, 0
  elseif not is_ordered and count_tiles(row, tile_n, tile_m) < count_tiles(row, tile_m, tile_n) then
    return tile_n, tile_m
  end
  return tile_m, tile_n
end

---@param row bb.Row
---@return bb.Cause?
local function split_sum(row)
  local kernel = (result_fields.value(row, "kernel") or ""):lower()
  if not (kernel:find "split_?k" or (row.algorithm or ""):find "split%-K") then
    return nil
  end
  local message = "For a result of %d x %d, the sum over k=%d is split among SMs, and its parts "
    .. "must be added up. The call has %s."
  local launches = text.counted(result_fields.value(row, "launches") or 1, "kernel")
  return { kind = "a split sum", evidence = message:format(row.m, row.n, row.k, launches) }
end

---@param row bb.Row
---@param sm_count integer
---@return bb.Cause?
local function last_wave(row, sm_count)
  local waves = result_fields.value(row, "waves")
  if not waves then
    return nil
  end
  -- A persistent kernel has one block for each SM, and each block works through several tiles.
  local tile_m, tile_n = tile_of(row)
  local is_persistent = waves <= 1 and (result_fields.value(row, "kernel") or ""):find "^nvjet"
  if is_persistent and tile_m and not split_sum(row) then
    waves = math.max(waves, count_tiles(row, tile_m, tile_n) / sm_count)
  end
  local useful = waves / math.ceil(waves)
  if useful >= MIN_USEFUL_FRACTION then
    return nil
  end
  local message = "The work makes %.2f waves on the GPU's %d SMs, so the last wave is only %s full."
  return {
    kind = "a part-filled last wave",
    evidence = message:format(waves, sm_count, percent(waves - math.floor(waves))),
  }
end

---@param row bb.Row
---@return bb.Cause?
local function tile_padding(row)
  local tile_m, tile_n = tile_of(row)
  if not tile_m then
    return nil
  end
  local elements = row.m * row.n * (row.batch or 1)
  local useful = elements / count_tiles(row, tile_m, tile_n) / tile_m / tile_n
  if useful >= MIN_USEFUL_FRACTION then
    return nil
  end
  local message = "The result of %d x %d is computed in tiles of %d x %d, of which %s is padding."
  return {
    kind = "padding in the tiles",
    evidence = message:format(row.m, row.n, tile_m, tile_n, percent(1 - useful)),
  }
end

---@param row bb.Row
---@return bb.Cause?
local function nearest_peak(row)
  local share = row.pct_peak and (", which is %s of the peak"):format(percent(row.pct_peak / 100))
  if row.bound == "launch" then
    local message = "The call takes %s us, and its work would take less than a launch. Only fewer "
      .. "and larger calls can help."
    return { kind = "the launch", evidence = message:format(text.rounded(row.time_us, 3)) }
  elseif row.bound == "memory" then
    local message = "The call does only %s operations for each byte, and moves %s GB/s%s."
    local intensity = text.rounded(row.flops / row.bytes, 3)
    local rate = text.rounded(row.gbps, 4)
    return {
      kind = "the memory",
      evidence = message:format(intensity, rate, share or " from the L2 cache"),
    }
  elseif row.bound == "arithmetic" then
    local message = "The call does %s GFLOP/s in %s%s."
    local rate = text.rounded(row.gflops, 4)
    local evidence = message:format(rate, catalog.input_type(row), share or "")
    return { kind = "the arithmetic", evidence = evidence }
  end
  return nil
end

---Returns the causes of a measured GEMM's time, the most important first.
---@param row bb.Row
---@param case table<string, any> The row's keys.
---@param env bb.CauseEnv
---@return bb.Cause[]
function causes.of(row, case, env)
  local fallback = fallback_kernel(row, case, env)
  if fallback then
    return { fallback }
  end
  local is_near_bandwidth = row.bound == "memory" and (row.pct_peak or 0) >= NEAR_PEAK_PERCENT
  if row.bound == "launch" or is_near_bandwidth then
    return { nearest_peak(row) }
  end
  local found = {}
  found[#found + 1] = last_wave(row, env.sm_count)
  found[#found + 1] = tile_padding(row)
  found[#found + 1] = split_sum(row)
  if row.bound == "memory" or not found[1] then
    found[#found + 1] = nearest_peak(row)
  end
  return found
end

return causes
