-- Groups rows by the GPU that they ran on. It finds each GPU's faults and rates, and the median
-- rates of each GPU model.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local identity = require "blasbench.schema.identity"
local result_fields = require "blasbench.schema.result_fields"
local statistics = require "blasbench.rows.statistics"
local text = require "blasbench.util.text"

---The rate of one case on one GPU, or on all the GPUs of one model.
---@class bb.Rate
---@field id string The case's identity.
---@field name string
---@field field "gflops"|"gbps"|"calls" What the rate counts. "calls" means calls per second.
---@field is_host_link? boolean Other GPUs share the link, so this rate is shown but not judged.
---@field rates number[] The rate of each row of a GPU, or of each GPU of a model.
---@field rate number The lowest of `rates` for a GPU, or their median for a model.

---@class bb.GpuHealth
---@field host? string The node's host name.
---@field device bb.DeviceName
---@field uuid? string
---@field model? string
---@field header table<string, any> The header of the first record that has this GPU.
---@field records integer How many records have this GPU.
---@field faults string[] One message for each kind of fault.
---@field rates bb.Rate[] A list that is also indexed by each rate's `id`.
---@field temperature_c? number The highest temperature in any row.
---@field knows table<"ecc"|"throttle"|"remap"|"pcie", boolean> Whether any row has that reading.
---@field digests table<string, string> The digest of each case. A key is a name, a tab and an id.
---@field other_bits? string What `accept` found among the GPU's peers. More peers may clear it.
---@field pcie_width? number The fewest lanes that its link had under load.
---@field pcie_max_width? number
---@field has_result? boolean Whether any row is ok.
---@field shared? boolean Whether another process was using the GPU.

local gpu_health = {}

---The throttle reasons that are faults. The power cap is not one: every healthy GPU reaches it.
local ALARMS = { thermal = true, hardware = true, hardware_thermal = true, power_brake = true }

local ECC_FIELDS = { "ecc_uncorrected", "ecc_corrected" }

---@param row bb.Row
---@return string
local function name_of(row)
  return row.label or fields.summary(row)
end

---@param row bb.Row
---@return boolean
local function is_host_link(row)
  return row.routine == "setvector" or row.routine == "getvector"
end

---@param gpu bb.GpuHealth
---@return boolean
local function is_geforce(gpu)
  return (gpu.model or ""):find "GeForce" ~= nil
end

local OTHER_BITS = "its bits differ from those of"

---Keeps only the first fault of each kind. Until `of` returns, `faults` is also the set of kinds.
---@param gpu bb.GpuHealth
---@param kind string
---@param message string
local function add_fault(gpu, kind, message)
  local faults = gpu.faults --[[@as table]]
  if not faults[kind] then
    faults[kind] = true
    faults[#faults + 1] = message
  end
end

---Reports each hardware problem that the GPU had while a row was measured.
---@param row bb.Row
---@param on_alarm fun(kind: string, message: string)
function gpu_health.alarms(row, on_alarm)
  for reason in (row.throttle or ""):gmatch "[^,]+" do
    if ALARMS[reason] then
      on_alarm(reason, ("%s throttling in %s"):format(reason:gsub("_", " "), name_of(row)))
    end
  end
  for index, field in ipairs(ECC_FIELDS) do
    if (row[field] or 0) > 0 then
      local count = text.of(row[field]) .. " " .. field:sub(5) -- Without "ecc_".
      on_alarm("ecc " .. index, ("new ECC errors in %s: %s"):format(name_of(row), count))
    end
  end
end

---@param gpu bb.GpuHealth
---@param row bb.Row
local function find_faults(gpu, row)
  if row.status == "wrong" then
    add_fault(gpu, "wrong", ("a wrong result in %s: %s"):format(name_of(row), row.reason))
  elseif row.routine == "device" and tostring(row.reason):find(OTHER_BITS, 1, true) == 1 then
    gpu.other_bits = row.reason
  elseif row.routine == "device" then -- Such a row says that the device as a whole has failed.
    add_fault(gpu, "device", tostring(row.reason))
  elseif row.status == "error" or (row.status == "unsupported" and row.recheck) then
    add_fault(gpu, "error", ("no result in %s: %s"):format(name_of(row), row.reason))
  end
  -- A healthy GeForce may report a thermal slowdown.
  gpu_health.alarms(row, function(kind, message)
    if not (is_geforce(gpu) and kind == "thermal") then
      add_fault(gpu, kind, message)
    end
  end)
  local width = tonumber(result_fields.value(row, "pcie_width"))
  local max_width = tonumber(result_fields.value(row, "pcie_max_width"))
  -- A link may become narrower to save power, so only its width under load counts.
  if width and max_width and is_host_link(row) then
    gpu.pcie_width, gpu.pcie_max_width = math.min(width, gpu.pcie_width or width), max_width
  end
  if result_fields.value(row, "remap_failed") then
    add_fault(gpu, "remap", "it has failed to remap a faulty row of its memory")
  elseif result_fields.value(row, "remap_pending") then
    add_fault(gpu, "remap", "it needs a reset, to remap a faulty row of its memory")
  end
end

---Only GPUs that agree in these run the same kernels on the same data.
---@param gpu bb.GpuHealth
---@param header table<string, any>
---@param row bb.Row
---@return string
local function digest_key(gpu, header, row)
  local library = result_fields.value(row, "library_version") or header.library_version
  local key = ("%s\t%s %s %s"):format(name_of(row), identity.case(row), row.seed, library)
    .. (" %s %s"):format(gpu.model, header.version)
  local environment = type(header.environment) == "table" and header.environment or {}
  for _, name in ipairs(text.sorted_keys(environment)) do
    key = ("%s %s=%s"):format(key, name, environment[name])
  end
  return key
end

---@param gpu bb.GpuHealth
---@param header table<string, any>
---@param row bb.Row
local function add_digest(gpu, header, row)
  local digest = result_fields.value(row, "digest")
  if type(digest) ~= "string" or row.status ~= "ok" or row.atomics == "allowed" then
    return
  end
  local key = digest_key(gpu, header, row)
  if (gpu.digests[key] or digest) ~= digest then
    add_fault(gpu, "digest", "its bits differ between two runs of " .. name_of(row))
  end
  gpu.digests[key] = digest
end

---@param rates bb.Rate[]
---@param case { id: string, name: string, field: string, is_host_link?: boolean }
---@param rate number
local function add_rate(rates, case, rate)
  local by_id = rates --[[@as table]]
  if not by_id[case.id] then
    by_id[case.id] = {
      id = case.id, name = case.name, field = case.field, is_host_link = case.is_host_link,
      rates = {},
    }
    rates[#rates + 1] = by_id[case.id]
  end
  local entry = by_id[case.id]
  entry.rates[#entry.rates + 1] = rate
  entry.rate = math.min(entry.rate or rate, rate)
end

---@param gpu bb.GpuHealth
---@param row bb.Row
local function add_row(gpu, row)
  find_faults(gpu, row)
  gpu.knows.ecc = gpu.knows.ecc or row.ecc_corrected ~= nil
  gpu.knows.throttle = gpu.knows.throttle or row.throttle ~= nil
  for reading, field in pairs { remap = "remapped_rows", pcie = "pcie_width" } do
    if result_fields.value(row, field) then
      gpu.knows[reading] = true
    end
  end
  gpu.has_result = gpu.has_result or row.status == "ok"
  gpu.shared = gpu.shared or row.other_processes ~= nil
  if row.temperature_c then
    gpu.temperature_c = math.max(gpu.temperature_c or 0, row.temperature_c)
  end
  if row.status == "ok" and (row.time_us or 0) > 0 then
    local field = fields.rate_of(row) ---@type string
    local rate = row[field] or 0
    local has_rate = rate > 0
    if not has_rate then
      field, rate = "calls", 1e6 / row.time_us
    end
    local case = { id = identity.case(row), name = name_of(row), field = field }
    case.is_host_link = is_host_link(row) or nil
    add_rate(gpu.rates, case, rate)
  end
end

---Returns the entry of the GPU that a row ran on, and adds it if it is new. A device without a
---UUID, such as the CPU, is identified by its host name, its device name and the launcher's rank.
---@param gpus table<string|integer, bb.GpuHealth> A list that is also indexed by each GPU's id.
---@param header table<string, any>
---@param row table<string, any>
---@return bb.GpuHealth
local function find_or_add_gpu(gpus, header, row)
  -- A header describes only one device. A row from another device has its own `card` and `uuid`.
  local device_info = row.device == header.device and header or {}
  local uuid = row.uuid or device_info.uuid
  local id = uuid or ("%s %s %s"):format(header.host, row.device, header.rank)
  if not gpus[id] then
    gpus[id] = {
      host = header.host, device = row.device, uuid = uuid, model = row.card or device_info.card,
      header = header, records = 0, faults = {}, rates = {}, knows = {}, digests = {},
    }
    gpus[#gpus + 1] = gpus[id]
  end
  return gpus[id]
end

local USAGE = "gpu_health takes a list of records, each as { header = ..., rows = ... }"

---@param gpus table<string|integer, bb.GpuHealth>
---@param record bb.RecordFile
local function add_record(gpus, record)
  if type(record) ~= "table" or type(record.header) ~= "table" or type(record.rows) ~= "table" then
    core.usage_error(USAGE)
  end
  local rows = record.rows
  if not rows[1] then
    -- The GPU of an empty record is listed too.
    rows = { { device = record.header.device } --[[@as any]] }
  end
  local last_row_of = {}
  for _, row in ipairs(rows) do
    local gpu = find_or_add_gpu(gpus, record.header, row)
    if not last_row_of[gpu] then
      gpu.records = gpu.records + 1
    end
    last_row_of[gpu] = row
    add_row(gpu, row --[[@as bb.Row]])
    add_digest(gpu, record.header, row --[[@as bb.Row]])
  end
  for gpu, row in pairs(last_row_of) do
    if row.cases_left then
      local left = text.counted(row.cases_left, "case")
      add_fault(gpu, "cut", "its run was cut short, with " .. left .. " left")
    end
  end
end

---Returns the faults and the rates of each GPU in some records.
---@param records bb.RecordFile[]|fun(): bb.RecordFile? A list, or an iterator.
---@return bb.GpuHealth[]
function gpu_health.of(records)
  local gpus = {}
  if type(records) == "function" then
    for record in records do
      add_record(gpus, record)
    end
  elseif type(records) == "table" then
    for _, record in ipairs(records) do
      add_record(gpus, record)
    end
  else
    core.usage_error(USAGE)
  end
  for _, gpu in ipairs(gpus) do
    if not gpu.has_result and not gpu.faults[1] then
      add_fault(gpu, "error", "no result")
    end
    gpu.faults = { table.unpack(gpu.faults) } -- Keep the messages, and drop the set of kinds.
  end
  return table.move(gpus, 1, #gpus, 1, {})
end

---Returns, for each GPU model, the median rate of each case among the GPUs of that model.
---@param gpus bb.GpuHealth[]
---@return table<string, bb.Rate[]>
function gpu_health.medians(gpus)
  local models = {}
  for _, gpu in ipairs(gpus) do
    if gpu.model and gpu.rates then
      for _, entry in ipairs(gpu.rates) do
        models[gpu.model] = models[gpu.model] or {}
        add_rate(models[gpu.model], entry, entry.rate)
      end
    end
  end
  for _, rates in pairs(models) do
    for _, entry in ipairs(rates) do
      entry.rate = statistics.median(entry.rates)
    end
  end
  return models
end

---Returns a message if a GPU's bits differ from those of its peers, and whether it has any peer. A
---digest that more than half of the GPUs have is taken to be right. Without one, all are named.
---@param gpu bb.GpuHealth
---@param votes table<string, { total: integer, counts: table<string, integer> }>
---@return string? fault
---@return boolean has_peers
local function judge_digests(gpu, votes)
  local count, first_key, has_peers = 0, nil, false
  for key, digest in pairs(gpu.digests) do
    has_peers = has_peers or votes[key].total > 1
    if 2 * votes[key].counts[digest] <= votes[key].total then
      count = count + 1
      if not first_key or key < first_key then
        first_key = key
      end
    end
  end
  if not first_key then
    return not has_peers and gpu.other_bits or nil, has_peers
  end
  local of_case = votes[first_key]
  local fault = ("%s %d of its %s in %s, such as %s"):format(
    OTHER_BITS,
    of_case.total - of_case.counts[gpu.digests[first_key]],
    text.counted(of_case.total - 1, "peer"),
    text.counted(count, "case"),
    first_key:match "^[^\t]*"
  )
  return fault, true
end

---@class bb.PeerVerdict
---@field faults string[]
---@field has_peers boolean Whether any other GPU has a digest of one of its cases.

---Compares each GPU's digests and PCIe link with those of the others, and returns its `faults` and
---`has_peers`. A link that has fewer lanes than the GPU is no fault by itself, since some servers
---and many desktops are built so.
---@param gpus bb.GpuHealth[]
---@return table<bb.GpuHealth, bb.PeerVerdict>
function gpu_health.compare_peers(gpus)
  local votes, widest, verdicts = {}, {}, {}
  for _, gpu in ipairs(gpus) do
    for key, digest in pairs(gpu.digests) do
      local of_case = votes[key] or { total = 0, counts = {} }
      votes[key] = of_case
      of_case.total, of_case.counts[digest] = of_case.total + 1, (of_case.counts[digest] or 0) + 1
    end
    if gpu.model and gpu.pcie_width and not is_geforce(gpu) then
      widest[gpu.model] = math.max(widest[gpu.model] or 0, gpu.pcie_width)
    end
  end
  for _, gpu in ipairs(gpus) do
    local fault, has_peers = judge_digests(gpu, votes)
    local faults, width = { fault }, gpu.pcie_width
    if width and width < math.min(gpu.pcie_max_width, widest[gpu.model] or 0) then
      local message = "its PCIe link has %s of %s lanes, fewer than a peer's"
      table.insert(faults, message:format(width, gpu.pcie_max_width))
    end
    verdicts[gpu] = { faults = faults, has_peers = has_peers }
  end
  return verdicts
end

return gpu_health
