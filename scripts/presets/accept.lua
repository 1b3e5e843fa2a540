-- Accept or reject every GPU of this node, under a load whose results are checked throughout
local bb = require "blasbench"

local opt = bb.options {
  duration = { "60", "time under load, in seconds or as in 30m or 8h" },
  baseline = { nil, "a record of accept, with whose rates to compare the GPUs", kind = "string" },
  threshold = { "5%", "how far a rate may be under the baseline's" },
  max_size = { nil, "a limit on every dimension, for a quick trial", kind = "number" },
}
bb.require_one_library()
local settings = bb.settings()
local threshold = bb.percent(opt.threshold, "--threshold")

local SECONDS_PER_UNIT = { m = 60, h = 3600 }
local amount, unit = opt.duration:match "^([%d.]+)([smh]?)$"
local duration = (tonumber(amount or "") or 0) * (SECONDS_PER_UNIT[unit] or 1)
if duration <= 0 or duration > 168 * 3600 then
  error(("--duration must be a time up to 168h, as in 8h (got '%s')"):format(opt.duration), 0)
elseif settings.no_check then
  error("accept always checks; leave --no-check out", 0)
elseif (settings.seed or {})[2] then
  error("accept takes one --seed; each further round has the next one", 0)
elseif opt.max_size and not (opt.max_size > 0 and opt.max_size % 32 == 0) then
  error("--max-size must be a multiple of 32, which every type can run", 0)
end

---The GFLOP/s and GB/s of healthy GPUs, with the default duration. They are from one H200, and are
---the lower of two H100s. Those differed by 3.5% in tf32, 3.2% in i8, and under 1% in the rest.
---@type table<string, { power_limit_w: number, library: string, rates: table<string, number> }>
local HEALTHY_GPUS = {
  ["NVIDIA H100 80GB HBM3"] = {
    power_limit_w = 700,
    library = "cuBLAS 13.1.0",
    rates = {
      bf16 = 707e3, f16 = 672e3, e4m3 = 1229e3, i8 = 1255e3, tf32 = 303e3, f32 = 50.7e3,
      f64 = 52.2e3, ["memory read"] = 3117, ["memory update"] = 3098,
    },
  },
  ["NVIDIA H200"] = {
    power_limit_w = 700,
    library = "cuBLAS 13.1.0",
    rates = {
      bf16 = 697e3, f16 = 669e3, e4m3 = 1237e3, i8 = 1272e3, tf32 = 324e3, f32 = 51.2e3,
      f64 = 52.6e3, ["memory read"] = 4501, ["memory update"] = 4205,
    },
  },
}

---The GPUs of --baseline, and their median rates by model.
---@type bb.GpuHealth[], table<string, bb.Rate[]>?
local baseline_gpus, baseline = {}, nil
if opt.baseline then
  local rows, header = bb.load(opt.baseline)
  baseline_gpus = bb.gpu_health { { header = header, rows = rows } }
  baseline =
    bb.median_rates(bb.gpu_health { { header = header, rows = rows:filter { recheck = true } } })
  if not next(baseline) then
    error(("--baseline %s has no rates from blasbench accept"):format(opt.baseline), 0)
  end
end

---Puts one device under load. This runs in that device's worker process.
---@param device bb.DeviceName
local function test_device(device)
  local info = bb.device(device):info()
  if baseline and not baseline[info.card] then
    local message = "--baseline %s has no %s; give one of that model, or choose GPUs with --device"
    error(message:format(opt.baseline, info.card), 0)
  end
  bb.sweep(bb.acceptance_sweep(info, duration, opt.max_size))
end

---With fewer GPUs than this, the median cannot say which is the slow one.
local MIN_PEERS = 3

---Returns the rates that a GPU should reach: those of --baseline, or else of HEALTHY_GPUS, or else
---the medians of its model on this node.
---@param gpu bb.GpuHealth
---@param medians table<string, bb.Rate[]>
---@return { id: string, name: string, rate: number, is_host_link?: boolean }[] expected
---@return string? note
local function expected_rates(gpu, medians)
  if baseline then
    return baseline[gpu.model] or {}
  elseif not gpu.model then
    return {}
  end
  local healthy, power_limit_w = HEALTHY_GPUS[gpu.model], gpu.header.power_limit_w
  if not healthy or healthy.power_limit_w ~= power_limit_w or opt.max_size then
    local model, of_peers = gpu.model, medians[gpu.model]
    if of_peers and #of_peers[1].rates >= MIN_PEERS then
      return of_peers, ("The baseline for the %s is its median on this node."):format(model)
    elseif opt.max_size then
      model = model .. " with --max-size"
    elseif healthy then
      model = model .. (" at a limit of %s W"):format(power_limit_w or "?")
    end
    return {}, ("Rates are not judged: blasbench has no figures for the %s."):format(model)
      .. " Give --baseline, or compare GPUs with blasbench fleet."
  end
  local expected = {}
  for _, entry in ipairs(gpu.rates) do
    local rate = healthy.rates[entry.name]
    if rate then
      table.insert(expected, { id = entry.id, name = entry.name, rate = rate })
    end
  end
  local note = "The baseline is blasbench's own figures for the %s at %d W, with %s."
  note = note:format(gpu.model, power_limit_w, healthy.library)
  if gpu.header.library_version ~= healthy.library then
    note = note .. " This run has another, whose rates may differ."
  end
  return expected, note
end

local gpu_lines, rate_lines, notes, has_note = {}, {}, {}, {}

---@param note string
local function add_note(note)
  if not has_note[note] then
    has_note[note] = true
    table.insert(notes, note)
  end
end

---@param gpu bb.GpuHealth
---@param entry bb.Rate
---@param expected_rate number?
---@param percent number? The rate as a percentage of the expected rate.
local function add_rate_line(gpu, entry, expected_rate, percent)
  local divisor, unit_name = 1, "GFLOP/s"
  if entry.field == "gbps" then
    unit_name = "GB/s"
  elseif entry.field == "gflops" and bb.capabilities(gpu.device).kind == "gpu" then
    divisor, unit_name = 1e3, "TFLOP/s"
  end
  table.insert(rate_lines, {
    device = gpu.device, load = entry.name, rate = entry.rate / divisor, unit = unit_name,
    baseline = expected_rate and expected_rate / divisor, ["of baseline (%)"] = percent,
  })
end

---Compares a GPU's rates with the expected ones, and adds them to the report.
---@param gpu bb.GpuHealth
---@param medians table<string, bb.Rate[]>
---@param fail fun(reason: string)
---@return number? lowest_percent
local function assess_rates(gpu, medians, fail)
  local expected, note = expected_rates(gpu, medians)
  local expected_by_id = {}
  for _, entry in ipairs(expected) do
    if not entry.is_host_link then
      expected_by_id[entry.id] = entry.rate
      if not gpu.rates[entry.id] and not gpu.faults[1] then
        fail(("no result for the baseline's %s"):format(entry.name))
      end
    end
  end

  local slow, lowest_percent = {}, nil
  for _, entry in ipairs(gpu.rates) do
    local expected_rate = expected_by_id[entry.id]
    local percent = expected_rate and 100 * entry.rate / expected_rate
    if percent then
      lowest_percent = math.min(lowest_percent or percent, percent)
      if percent < 100 * (1 - threshold) then
        table.insert(slow, ("%s at %s%%"):format(entry.name, bb.rounded(percent, 3)))
      end
    elseif expected[1] and not entry.is_host_link then
      add_note(("The baseline lacks %s, so that rate is not judged."):format(entry.name))
    end
    add_rate_line(gpu, entry, expected_rate, percent)
  end
  if slow[1] then
    fail("under the baseline: " .. table.concat(slow, ", "))
  end
  if note then
    add_note(note)
  end
  return lowest_percent
end

---Returns the least percentage of the free memory that any round has tested.
---@param rows bb.Results
---@return number?
local function tested_percent(rows)
  local least
  for _, row in ipairs(rows:filter { label = "memory test" }) do
    local percent = 100 * (row.tested_bytes or 0) / math.max(1, row.free_bytes or 0)
    least = math.min(least or percent, percent)
  end
  return least
end

local MIN_MEMORY_PERCENT = 90

local READINGS = {
  ecc = "ECC errors", throttle = "throttling", remap = "row remapping", pcie = "its PCIe width",
}

---Judges a GPU, and adds its lines and notes to the report.
---@param gpu bb.GpuHealth
---@param record bb.RecordFile
---@param medians table<string, bb.Rate[]>
---@param among_peers bb.PeerVerdict
local function assess(gpu, record, medians, among_peers)
  local faults = gpu.faults
  ---Records a failure that the GPU's rows do not show.
  ---@param reason string
  local function fail(reason)
    table.insert(faults, reason)
    record.fail(reason)
  end

  local lowest_percent = assess_rates(gpu, medians, fail)
  local memory_percent = tested_percent(record.rows --[[@as bb.Results]])
  if memory_percent and memory_percent < MIN_MEMORY_PERCENT then
    fail(("only %d%% of its free memory could be tested"):format(math.floor(memory_percent)))
  end
  for _, fault in ipairs(among_peers.faults) do
    fail(fault)
  end
  if next(gpu.digests) and not among_peers.has_peers then
    local note = "Device %s has no peer with the same model, software and seed, so its digests "
      .. "are not judged."
    add_note(note:format(gpu.device))
  end
  if gpu.pcie_width and gpu.pcie_width < gpu.pcie_max_width then
    local note = "The PCIe link of device %s has %s of %s lanes."
    add_note(note:format(gpu.device, gpu.pcie_width, gpu.pcie_max_width))
  end
  for kind, words in pairs(READINGS) do
    if gpu.rates[1] and not gpu.knows[kind] then
      add_note(("Device %s does not report %s, so that is not judged."):format(gpu.device, words))
    end
  end
  local lists_slices = (os.getenv "CUDA_VISIBLE_DEVICES" or ""):find "MIG%-"
  if (gpu.uuid or ""):find "^MIG%-" and not lists_slices then
    add_note "To test several MIG slices, list their UUIDs in CUDA_VISIBLE_DEVICES."
  end
  if gpu.shared then
    add_note(("Another process was using device %s."):format(gpu.device))
  end
  table.insert(gpu_lines, {
    device = gpu.device, card = gpu.model, uuid = gpu.uuid, temperature_c = gpu.temperature_c,
    ["least of baseline (%)"] = lowest_percent, verdict = faults[1] and "FAIL" or "pass",
    ["free memory tested (%)"] = memory_percent, reason = faults[1] and table.concat(faults, "; "),
  })
end

---Adds the GPUs that passed in the baseline. One that is here too counts only if it has no peer
---on this node.
---@param gpus bb.GpuHealth[]
---@return bb.GpuHealth[]
local function with_baseline(gpus)
  local peers, is_here = table.move(gpus, 1, #gpus, 1, {}), {}
  local count_of_model = {}
  for _, gpu in ipairs(gpus) do
    is_here[gpu.uuid or ""] = true
    count_of_model[gpu.model or ""] = (count_of_model[gpu.model or ""] or 0) + 1
  end
  for _, gpu in ipairs(baseline_gpus) do
    local would_count_twice = is_here[gpu.uuid] and count_of_model[gpu.model] ~= 1
    if not gpu.faults[1] and not gpu.other_bits and not would_count_twice then
      table.insert(peers, gpu)
    end
  end
  return peers
end

if settings.dry_run then
  bb.notice "the shapes follow from the GPU, so a dry run lists those for 132 SMs"
  local info = { device = (settings.device or { 0 })[1], processors = 132, memory_bytes = 1 << 36 }
  return bb.sweep(bb.acceptance_sweep(info, duration, opt.max_size))
elseif not settings.device and bb.gpu_count() == 0 then
  bb.device(0) -- This fails, with a message that says why there is no GPU.
end
local devices = bb.devices(true)
if not devices[1] then
  return bb.notice "this node has more tasks than GPUs, and the others test them"
end

bb.notice(("loading device %s for %s s"):format(table.concat(devices, ", "), math.ceil(duration)))
-- A worker is killed if it gives no row for this long.
local max_silent_seconds = settings.timeout and settings.timeout + 60 or 180
local records = bb.run_workers(devices, max_silent_seconds, test_device)
local gpus, failed = bb.gpu_health(records), 0
local medians = bb.median_rates(gpus)
local among_peers = bb.compare_peers(with_baseline(gpus))
for index, gpu in ipairs(gpus) do
  assess(gpu, records[index], medians, among_peers[gpu])
  if gpu_lines[index].reason then
    failed = failed + 1
  end
end
if baseline then
  add_note(("The baseline is %s."):format(opt.baseline))
end
table.sort(notes)

local verdict = ("%s: %d of %s %s"):format(
  records[1].header.host,
  failed > 0 and failed or #gpu_lines,
  bb.counted(#gpu_lines, "GPU"),
  failed > 0 and "failed" or "passed"
)
bb.report {
  title = "Acceptance",
  verdict = verdict,
  passed = failed == 0,
  notes = notes,
  tables = {
    {
      title = "GPUs",
      rows = gpu_lines,
      fields = bb.range(
        "device,verdict,card,uuid,least of baseline (%),free memory tested (%),temperature_c,reason"
      ),
    },
    {
      title = "Rates",
      rows = rate_lines,
      fields = bb.range "device,load,rate,unit,baseline,of baseline (%)",
    },
  },
}
