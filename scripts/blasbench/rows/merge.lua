-- Merges the records of a run's shards into one record.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local identity = require "blasbench.schema.identity"
local json = require "blasbench.util.json"
local jsonl = require "blasbench.rows.jsonl"
local list = require "blasbench.rows.list"
local script_fields = require "blasbench.schema.script_fields"
local values = require "blasbench.util.values"

local merge = {}

---Times from setups that differ in one of these fields do not belong in one record.
local MUST_AGREE = {
  "card", "processors", "power_limit_w", "driver_version", "library_version", "environment",
}

---@param record bb.RecordFile
---@param index integer
---@return string
local function name_of(record, index)
  return record.name or ("record " .. index)
end

---@param records bb.RecordFile[]
local function check_setups(records)
  for index, record in ipairs(records) do
    for _, field in ipairs(MUST_AGREE) do
      local first, other = json.encode(records[1].header[field]), json.encode(record.header[field])
      if first ~= other then
        local message = "cannot merge: the %s of %s is %s, but that of %s is %s"
        local first_name, other_name = name_of(records[1], 1), name_of(record, index)
        core.usage_error(message:format(field, first_name, first, other_name, other))
      end
    end
  end
end

---Raises an error unless the records are different shards of one division, or have no case in
---common. Returns the number of shards, or nil if they are not shards.
---@param records bb.RecordFile[]
---@return integer?
local function check_disjoint(records)
  local count = tostring(records[1].header.shard):match "/(%d+)$"
  local owner = {}
  for index, record in ipairs(records) do
    local name, shard = name_of(record, index), record.header.shard
    if tostring(shard):match "/(%d+)$" ~= count then
      local message = "cannot merge %s and %s: they are not shards of one run"
      core.usage_error(message:format(name_of(records[1], 1), name))
    end
    for _, row in ipairs(record.rows) do
      local id = count and shard or identity.measurement(row)
      if (owner[id] or index) ~= index then
        local what = count and "shard " .. shard or fields.summary(row)
        local other = name_of(records[owner[id]], owner[id])
        core.usage_error(("cannot merge %s and %s: both have %s"):format(other, name, what))
      end
      owner[id] = index
    end
  end
  return math.tointeger(count)
end

---Returns a header with what all the records have in common, and the time at which the first began.
---@param records bb.RecordFile[]
---@return table<string, any>
local function common_header(records)
  local first = records[1].header
  local header = { blasbench = jsonl.VERSION, command = first.command, started = first.started }
  for name, value in pairs(first) do
    local is_common = true
    for _, record in ipairs(records) do
      is_common = is_common and json.encode(record.header[name]) == json.encode(value)
    end
    if is_common then
      header[name] = value
    end
  end
  for _, record in ipairs(records) do
    if tostring(record.header.started) < tostring(header.started) then
      header.started = record.header.started
    end
  end
  header.device, header.result_fields = first.device, script_fields.for_header()
  return header
end

---Returns the merged record. A row names its GPU if the header no longer does.
---@param records bb.RecordFile[] At least one.
---@return bb.RecordFile merged
---@return string[] notices
function merge.records(records)
  check_setups(records)
  local shard_count = check_disjoint(records)
  local header, rows, cases_left = common_header(records), {}, 0
  for _, record in ipairs(records) do
    for _, row in ipairs(record.rows) do
      local copy = values.merge(row)
      copy.cases_left = nil
      if record.header.uuid ~= header.uuid and not row.uuid then
        copy.card, copy.uuid = record.header.card, record.header.uuid
      end
      table.insert(rows, copy)
    end
    cases_left = cases_left + list.cases_left(record.rows)
  end
  if cases_left > 0 then
    rows[#rows].cases_left = cases_left
  end
  local notices = {}
  if shard_count and #records < shard_count then
    header.shard = ("%d of %d"):format(#records, shard_count)
    local message = "only %s shards are merged; the others are missing or had no case"
    table.insert(notices, message:format(header.shard))
  end
  for _, record in ipairs(records) do
    if record.header.version ~= records[1].header.version then
      table.insert(notices, "the records are from several versions of blasbench, which may have "
        .. "timed their rows differently")
      break
    end
  end
  return { header = header, rows = rows }, notices
end

return merge
