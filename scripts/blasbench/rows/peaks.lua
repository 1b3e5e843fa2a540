-- A device's roofs, and how a row stands against them.
local catalog = require "blasbench.schema.catalog"
local result_fields = require "blasbench.schema.result_fields"
local text = require "blasbench.util.text"

---What is not known is absent.
---@class bb.Peaks
---@field gbps? number of the memory
---@field gflops table<string, number> by kind of arithmetic

---@class bb.DevicePeaks: bb.Peaks
---@field l2_bytes? integer
---@field source table<string, string> of each that is not built in, by kind or "gbps"
---@field ceiling bb.Peaks what the hardware cannot pass, whatever a script says

local peaks = {}

---The kinds of arithmetic that can have a peak.
peaks.KINDS = { "f64", "f32", "tf32", "f16", "bf16", "e4m3", "i8", "e2m1" }

---Dense operations of a multiprocessor in a cycle, by compute capability. Where products of one
---capability differ, as on 8.6, 8.9 and 12.0, there is no entry.
local operations = {
  ["8.0"] = { f64 = 128, f32 = 128, tf32 = 1024, f16 = 2048, bf16 = 2048, i8 = 4096 },
  ["9.0"] = { f64 = 256, f32 = 256, tf32 = 2048, f16 = 4096, bf16 = 4096, e4m3 = 8192, i8 = 8192 },
  ["10.0"] = { f32 = 256, tf32 = 4096, f16 = 8192, bf16 = 8192, e4m3 = 16384, i8 = 16384 },
}

---Products that have a capability of the table, but not its rates.
local CUT_DOWN = { "%f[%w]H20%f[%W]", "%f[%w]H800", "%f[%w]CMP" }

---@param info table<string, any> of a device
---@return bb.DevicePeaks
function peaks.from_info(info)
  local counts = operations[info.capability]
  local roofs = { gflops = {}, l2_bytes = info.l2_bytes, ceiling = { gflops = {} }, source = {} }
  if not counts or not info.max_clock_mhz then
    return roofs
  end
  roofs.gbps, roofs.ceiling.gbps = info.memory_gbps, info.memory_gbps
  for _, pattern in ipairs(CUT_DOWN) do
    counts = info.card:find(pattern) and {} or counts
  end
  -- The datasheets of the H100 SXM and the H200 take a lower clock for the narrow types.
  local derated = info.capability == "9.0" and info.max_clock_mhz == 1980 and 1830
  for kind, count in pairs(counts) do
    local mhz = kind ~= "f64" and kind ~= "f32" and derated or info.max_clock_mhz
    roofs.gflops[kind] = count * info.processors * mhz / 1e3
    roofs.ceiling.gflops[kind] = count * info.processors * info.max_clock_mhz / 1e3
  end
  return roofs
end

local kind_of_input = { cf64 = "f64", cf32 = "f32", e5m2 = "e4m3", ci8 = "i8" }
local kind_of_compute = { tf32 = "tf32", f32_fast_f16 = "f16", f32_fast_bf16 = "bf16" }

---The kind of arithmetic whose peak a row is held against.
---@param row table<string, any>
---@return string
function peaks.kind(row)
  local precision = catalog.precision_named[row.type] or {}
  local input = row.atype or row.xtype or precision.input or row.type
  input = kind_of_input[input] or input
  local compute = row.compute or precision.compute
  return input == "f32" and (kind_of_compute[compute] or row.math == "tf32" and "tf32") or input
end

---Whether the library may do this arithmetic in a faster one.
---@param row bb.Row
---@param kind string
---@return boolean
local function may_emulate(row, kind)
  if kind == "f32" then
    local override = os.getenv "NVIDIA_TF32_OVERRIDE" or "0"
    local asked = os.getenv "CUBLAS_EMULATE_SINGLE_PRECISION" or "0"
    return row.math == "bf16x9" or asked ~= "0" or override ~= "0"
  end
  local asked = os.getenv "CUBLAS_EMULATE_DOUBLE_PRECISION" or "0"
  return kind == "f64" and (row.math == "fixed_point" or asked ~= "0")
end

---Why a row's rate cannot be true, if so.
---@param row bb.Row
---@param roofs bb.DevicePeaks
---@param kind string?
---@return string?
local function impossibility(row, roofs, kind)
  local most_gflops, most_gbps = roofs.ceiling.gflops[kind], roofs.ceiling.gbps
  -- A complex product can be made of three real ones, and counts as four.
  local spared = (row.atype or row.type):find "^c" and 3 / 4 or 1
  if most_gflops and row.gflops * spared > 1.02 * most_gflops then
    local message = "%s GFLOP/s is more than the card's %s at its highest clock"
    return message:format(text.rounded(row.gflops, 4), text.rounded(most_gflops, 4))
  end
  -- Warm, the cache may spare both a read and a write; cold, only the last writes of a sample.
  local cached = (roofs.l2_bytes or math.huge) * (row.cache == "warm" and 2 or 1 / row.calls)
  if most_gbps and (row.bytes - cached) / row.time_us / 1e3 > 1.02 * most_gbps then
    local message = "%s GB/s is more than the memory's %s"
    return message:format(text.rounded(row.gbps, 4), text.rounded(most_gbps, 4))
  end
  return nil
end

---Whether a call is short, and at its roof its work would take less than any launch does.
---@param row bb.Row
---@param share number of the nearer roof
---@return boolean
local function is_mostly_launch(row, share)
  local short_us, launch_us = 10, 1
  if row.method ~= "graph" then
    short_us, launch_us = 30, 5
  end
  return catalog.capabilities(row.device).is_asynchronous
    and row.time_us <= short_us
    and share * row.time_us <= launch_us
end

---Gives a timed row its share of the nearer roof, or makes it an error if it is past belief.
---@param row bb.Row
---@param roofs bb.DevicePeaks
function peaks.compare_row(row, roofs)
  if not row.gflops then
    return
  end
  local kind = peaks.kind(row)
  local native = not may_emulate(row, kind) and kind or nil
  local reason = impossibility(row, roofs, native)
  if reason then
    row.status, row.reason = "error", reason .. ", so the time cannot be right"
    row.reason_code = "misleading_time"
    for _, field in ipairs(result_fields.list) do
      if field.from_time then
        row[field.name] = nil
      end
    end
    return
  end
  if roofs.l2_bytes then
    row.in_l2 = row.cache == "warm" and row.footprint <= roofs.l2_bytes
  end
  local over_the_bus = row.transfer ~= "none" or (row.pinned or "none") ~= "none"
  local gflops = roofs.gflops[native]
  if over_the_bus or not roofs.gbps or not (gflops or row.flops == 0) then
    return
  end
  row.peak_gflops, row.peak_gbps = gflops, roofs.gbps
  local sources =
    { roofs.source[gflops and kind or "gbps"] or "built in", roofs.source.gbps or "built in" }
  row.peak_source = sources[1] == sources[2] and sources[1] or table.concat(sources, ",")
  local of_arithmetic, of_memory = gflops and row.gflops / gflops or 0, row.gbps / roofs.gbps
  local nearer = math.max(of_arithmetic, of_memory)
  row.bound = of_memory >= of_arithmetic and "memory" or "arithmetic"
  if row.bytes == 0 or is_mostly_launch(row, nearer) then
    row.bound = "launch"
  end
  if row.in_l2 then
    row.pct_peak = row.bound ~= "memory" and row.flops > 0 and 100 * of_arithmetic or nil
  elseif row.bytes > 0 then
    row.pct_peak = 100 * nearer
  end
end

---The peaks that some rows were held against, in words.
---@param rows bb.Row[]
---@return string
function peaks.describe(rows)
  local words, seen = {}, {}
  ---@param name string
  ---@param rate number?
  ---@param unit string
  ---@param source string
  local function add(name, rate, unit, source)
    if rate and not seen[name] then
      seen[name], words[#words + 1] =
        true, ("%s %s %s (%s)"):format(name, text.rounded(rate, 4), unit, source)
    end
  end
  for _, row in ipairs(rows) do
    if row.peak_source then
      add("memory", row.peak_gbps, "GB/s", row.peak_source:match "[^,]*$")
      add(peaks.kind(row), row.peak_gflops, "GFLOP/s", row.peak_source:match "^[^,]*")
    end
  end
  return words[1] and table.concat(words, ", ") or "none"
end

return peaks
