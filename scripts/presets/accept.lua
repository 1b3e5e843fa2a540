-- Accept or reject every GPU of this node, under a load whose results are checked throughout
local bb = require "blasbench"

local opt = bb.options {
  duration = { "60", "time under load, in seconds or as in 30m or 8h" },
  baseline = { nil, "a record of accept, whose rates to hold the cards against", kind = "string" },
  threshold = { "5%", "how far a rate may be under the baseline's" },
}
local settings, threshold = bb.settings(), bb.percent(opt.threshold, "--threshold")

local amount, unit = opt.duration:match "^([%d.]+)([smh]?)$"
local duration = (tonumber(amount or "") or 0) * (({ m = 60, h = 3600 })[unit] or 1)
if duration <= 0 or duration > 168 * 3600 then
  error(("--duration must be a time up to 168h, as in 8h (got '%s')"):format(opt.duration), 0)
elseif settings.no_check then
  error("accept always checks; leave --no-check out", 0)
end

-- A burn-in repeats a round of the usual length, so that its rates compare with a short run's.
local ROUND_SECONDS = 60
local rounds = math.max(1, math.floor(duration / ROUND_SECONDS + 0.5))

---GFLOP/s and GB/s of healthy cards. docs/performance.md says how they were measured.
---@type table<string, { power_limit_w: number, library: string, rates: table<string, number> }>
local MEASURED = {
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

---A GPU's rates are shown in TFLOP/s.
local GFLOPS_PER_UNIT = { gpu = 1e3, cpu = 1 }

---With beta = 1 every call adds to the output, so a fault in any of them is still there to be seen.
---@param info table<string, any> of the device
---@return table<string, any>[]
local function loads_for(info)
  local on_cpu, loads = info.device == "cpu", {}
  for index, type in ipairs(bb.range "bf16,f16,e4m3,e2m1,i8,tf32,f32,f64") do
    -- Whole waves of the largest tiles, 128 x 256, on every multiprocessor.
    local case = { label = type, routine = "gemm", type = type, transa = "T", beta = 1 }
    case.m, case.n = 64 * info.processors, on_cpu and 256 or 4096
    case.k = on_cpu and 256 or type:find "^f[36]" and 4096 or 16384
    loads[index] = case
  end
  local bits = on_cpu and 22 or math.min(27, math.floor(math.log(info.memory_bytes, 2)) - 7)
  local length = 1 << bits
  loads[#loads + 1] =
    { label = "memory read", routine = "dgemv", trans = "T", m = 8192, n = length >> 12, beta = 1 }
  loads[#loads + 1] = { label = "memory update", routine = "daxpy", n = length }
  return loads
end

---@param loads table<string, any>[]
---@param device bb.DeviceName
---@param count integer of rounds
---@return bb.Sweep
local function sweep_of(loads, device, count)
  -- One sweep, so that its record shows if it is cut short.
  local cases = {}
  for round = 1, count do
    local seed = (settings.seed or { 1 })[1] + round - 1
    for _, load in ipairs(loads) do
      cases[#cases + 1] = bb.merge(load, { seed = seed })
    end
  end
  local seconds = math.ceil(1000 * duration / rounds / #loads) / 1000
  return { cases = cases, device = device, mode = "sustained", seconds = seconds, recheck = true }
end

---@type table<string, bb.Rate[]>?
local baseline
if opt.baseline then
  local rows, header = bb.load(opt.baseline)
  local record = { header = header, rows = rows:filter { recheck = true } }
  baseline = bb.median_rates(bb.gpu_health { record })
  if not next(baseline) then
    error(("--baseline %s has no rates from blasbench accept"):format(opt.baseline), 0)
  end
end

---Runs in a process of its own.
---@param device bb.DeviceName
local function test(device)
  local info, loads = bb.device(device):info(), {}
  if baseline and not baseline[info.card] then
    local message = "--baseline %s has no %s; give one of that model, or choose cards with --device"
    error(message:format(opt.baseline, info.card), 0)
  end
  for _, case in ipairs(loads_for(info)) do
    local small = case.k and { m = 256, n = 256, k = 256 } or { n = 256 }
    local probe = bb.merge(case, small, { device = device, mode = "untimed", record = false })
    local row = bb.run(probe)
    -- A card whose memory is taken has the precision, and must not pass without it.
    local lacks = row.reason_code == "unsupported"
    loads[#loads + 1] = not lacks and case or nil
  end
  bb.sweep(sweep_of(loads, device, rounds))
end

---@param card bb.GpuHealth
---@return { id: string, name: string, rate: number }[] expected
---@return string? note
local function expectations(card)
  local known, limit = MEASURED[card.model], card.header.power_limit_w
  if baseline or not card.model then
    return baseline and baseline[card.model] or {}
  elseif not known or known.power_limit_w ~= limit then
    local model = card.model .. (known and (" at a limit of %s W"):format(limit or "?") or "")
    return {}, ("Rates are not judged: blasbench has no figures for the %s."):format(model)
      .. " Give --baseline, or compare cards with blasbench fleet."
  end
  local expected = {}
  for _, entry in ipairs(card.rates) do
    local rate = known.rates[entry.name]
    expected[#expected + 1] = rate and { id = entry.id, name = entry.name, rate = rate }
  end
  local note = "The baseline is blasbench's own figures for the %s at %d W, with %s."
  note = note:format(card.model, limit, known.library)
  local other = card.header.library_version ~= known.library
  return expected, note .. (other and " This run has another, whose rates may differ." or "")
end

local lines, rates, notes = {}, {}, {}

---@param note string?
local function remark(note)
  if note and not notes[note] then
    notes[#notes + 1], notes[note] = note, true
  end
end

---@param card bb.GpuHealth
---@param fail fun(reason: string) records a cause that the rows do not show
local function judge(card, fail)
  local expected, note = expectations(card)
  local faults, wanted, slow, least = card.faults, {}, {}, nil
  for _, entry in ipairs(expected) do
    wanted[entry.id] = entry.rate
    if not card.rates[entry.id] and not faults[1] then
      faults[1] = ("no result for the baseline's %s"):format(entry.name)
      fail(faults[1])
    end
  end
  for _, entry in ipairs(card.rates) do
    local share = wanted[entry.id] and 100 * entry.rate / wanted[entry.id]
    least = share and math.min(least or share, share) or least
    if share and share < 100 * (1 - threshold) then
      slow[#slow + 1] = ("%s at %s%%"):format(entry.name, bb.rounded(share, 3))
    elseif not share and expected[1] then
      remark(("The baseline lacks %s, so that rate is not judged."):format(entry.name))
    end
    local size = entry.field == "gflops" and GFLOPS_PER_UNIT[bb.capabilities(card.device).kind] or 1
    rates[#rates + 1] = {
      device = card.device, load = entry.name, rate = entry.rate / size,
      baseline = wanted[entry.id] and wanted[entry.id] / size, ["of baseline (%)"] = share,
      unit = entry.field == "gbps" and "GB/s" or size > 1 and "TFLOP/s" or "GFLOP/s",
    }
  end
  if slow[1] then
    faults[#faults + 1] = "under the baseline: " .. table.concat(slow, ", ")
    fail(faults[#faults])
  end
  remark(note)
  for kind, words in pairs { ecc = "ECC errors", throttle = "throttling" } do
    if card.rates[1] and not card.knows[kind] then
      remark(("Device %s does not report %s, so that is not judged."):format(card.device, words))
    end
  end
  remark(card.shared and ("Another process was using device %s."):format(card.device) or nil)
  lines[#lines + 1] = {
    device = card.device, card = card.model, uuid = card.uuid, temperature_c = card.temperature_c,
    ["least of baseline (%)"] = least, verdict = faults[1] and "FAIL" or "pass",
    reason = faults[1] and table.concat(faults, "; "),
  }
end

if settings.dry_run then
  bb.notice "the shapes follow from the card, so a dry run lists those for 132 multiprocessors"
  local info = { processors = 132, memory_bytes = 1 << 36 }
  return bb.sweep(sweep_of(loads_for(info), (settings.device or { 0 })[1], 1))
elseif not settings.device and bb.gpu_count() == 0 then
  bb.device(0) -- which says what is missing
end
local devices = bb.devices()
if not devices[1] then
  return bb.notice "this node has more tasks than GPUs, and the others test them"
end

bb.notice(("loading device %s for %s s"):format(table.concat(devices, ", "), math.ceil(duration)))
local records = bb.run_workers(devices, settings.timeout and settings.timeout + 60 or 180, test)
local failed = 0
for index, card in ipairs(bb.gpu_health(records)) do
  judge(card, records[index].fail)
  failed = failed + (lines[index].reason and 1 or 0)
end
remark(baseline and ("The baseline is %s."):format(opt.baseline))
table.sort(notes)

local verdict = ("%s: %d of %s %s"):format(
  records[1].header.host,
  failed > 0 and failed or #lines,
  bb.counted(#lines, "card"),
  failed > 0 and "failed" or "passed"
)
bb.report {
  title = "Acceptance",
  verdict = verdict,
  passed = failed == 0,
  notes = notes,
  tables = {
    {
      title = "Cards",
      rows = lines,
      fields = bb.range "device,verdict,card,uuid,least of baseline (%),temperature_c,reason",
    },
    {
      title = "Rates",
      rows = rates,
      fields = bb.range "device,load,rate,unit,baseline,of baseline (%)",
    },
  },
}
