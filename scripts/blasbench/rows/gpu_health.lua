-- Rows gathered by the card that they ran on: its faults, and its rates beside those of its model.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local identity = require "blasbench.schema.identity"
local statistics = require "blasbench.rows.statistics"
local text = require "blasbench.util.text"

---One case on one card, or on the cards of one model.
---@class bb.Rate
---@field id string the case's identity
---@field name string
---@field field "gflops"|"gbps"|"calls" what the rate counts; the last in a second
---@field rates number[] of each row, or of each card
---@field rate number on a card the lowest, and of a model the median

---@class bb.GpuHealth
---@field host? string
---@field device bb.DeviceName
---@field uuid? string
---@field model? string
---@field header table<string, any> of the first record that has it
---@field records integer that have it
---@field faults string[] in words, one of each kind
---@field rates bb.Rate[] also by their id
---@field temperature_c? number the highest
---@field knows table<"ecc"|"throttle", boolean> whether any row could tell
---@field has_result? boolean
---@field shared? boolean another process was using it

local cards = {}

---The power cap is none: every healthy card runs at it.
local ALARMS = { thermal = true, hardware = true, hardware_thermal = true, power_brake = true }

---@param row bb.Row
---@return string
local function name_of(row)
  return row.label or fields.summary(row)
end

---@param card bb.GpuHealth
---@param kind string
---@param words string
local function blame(card, kind, words)
  local faults = card.faults --[[@as table]]
  faults[#faults + 1] = not faults[kind] and words or nil
  faults[kind] = true
end

---What is wrong with the card itself while a row was taken.
---@param row bb.Row
---@param tell fun(kind: string, words: string)
function cards.alarms(row, tell)
  for reason in (row.throttle or ""):gmatch "[^,]+" do
    if ALARMS[reason] then
      tell(reason, ("%s throttling in %s"):format(reason:gsub("_", " "), name_of(row)))
    end
  end
  for kind, field in ipairs { "ecc_uncorrected", "ecc_corrected" } do
    if (row[field] or 0) > 0 then
      local count = text.of(row[field]) .. " " .. field:sub(5)
      tell("ecc " .. kind, ("new ECC errors in %s: %s"):format(name_of(row), count))
    end
  end
end

---@param card bb.GpuHealth
---@param row bb.Row
local function find_faults(card, row)
  if row.status == "wrong" then
    blame(card, "wrong", ("a wrong result in %s: %s"):format(name_of(row), row.reason))
  elseif row.routine == "device" then
    blame(card, "device", tostring(row.reason))
  elseif row.status == "error" or row.status == "unsupported" and row.recheck then
    blame(card, "error", ("no result in %s: %s"):format(name_of(row), row.reason))
  end
  cards.alarms(row, function(kind, words)
    blame(card, kind, words)
  end)
end

---@param rates bb.Rate[]
---@param like { id: string, name: string, field: string }
---@param rate number
local function add_rate(rates, like, rate)
  local by_id = rates --[[@as table]]
  if not by_id[like.id] then
    by_id[like.id] = { id = like.id, name = like.name, field = like.field, rates = {} }
    rates[#rates + 1] = by_id[like.id]
  end
  local entry = by_id[like.id]
  entry.rates[#entry.rates + 1], entry.rate = rate, math.min(entry.rate or rate, rate)
end

---@param card bb.GpuHealth
---@param row bb.Row
local function add_row(card, row)
  find_faults(card, row)
  card.knows.ecc = card.knows.ecc or row.ecc_corrected ~= nil
  card.knows.throttle = card.knows.throttle or row.throttle ~= nil
  card.has_result = card.has_result or row.status == "ok"
  card.shared = card.shared or row.other_processes ~= nil
  if row.temperature_c then
    card.temperature_c = math.max(card.temperature_c or 0, row.temperature_c)
  end
  if row.status == "ok" and (row.time_us or 0) > 0 then
    local field = (row[fields.rate_of(row)] or 0) > 0 and fields.rate_of(row) or "calls"
    local like = { id = identity.case(row), name = name_of(row), field = field }
    add_rate(card.rates, like, field == "calls" and 1e6 / row.time_us or row[field])
  end
end

---Without a UUID, as on the CPU, a card is known by where it is.
---@param known table<string|integer, bb.GpuHealth>
---@param header table<string, any>
---@param row table<string, any>
---@return bb.GpuHealth
local function card_of(known, header, row)
  local own = row.device == header.device and header or {}
  local uuid = row.uuid or own.uuid
  local id = uuid or ("%s %s %s"):format(header.host, row.device, header.rank)
  if not known[id] then
    known[id] = {
      host = header.host, device = row.device, uuid = uuid, model = row.card or own.card,
      header = header, records = 0, faults = {}, rates = {}, knows = {},
    }
    known[#known + 1] = known[id]
  end
  return known[id]
end

---@param records bb.RecordFile[]|fun(): bb.RecordFile? a list, or an iterator
---@return bb.GpuHealth[]
function cards.of(records)
  local known, index = {}, 0
  local next_record = type(records) == "function" and records
    or function()
      index = index + 1
      return type(records) ~= "table" and {} or records[index]
    end
  for found in next_record do
    if type(found) ~= "table" or type(found.header) ~= "table" or type(found.rows) ~= "table" then
      core.usage_error "cards takes a list of records, each as { header = ..., rows = ... }"
    end
    local last = {}
    for _, row in ipairs(found.rows[1] and found.rows or { { device = found.header.device } }) do
      local card = card_of(known, found.header, row)
      card.records, last[card] = card.records + (last[card] and 0 or 1), row
      add_row(card, row --[[@as bb.Row]])
    end
    for card, row in pairs(last) do
      if row.cases_left then
        blame(
          card,
          "cut",
          "its run was cut short, with " .. text.counted(row.cases_left, "case") .. " left"
        )
      end
    end
  end
  for _, card in ipairs(known) do
    if not card.has_result and not card.faults[1] then
      blame(card, "error", "no result")
    end
    card.faults = { table.unpack(card.faults) }
  end
  return table.move(known, 1, #known, 1, {})
end

---The median rate of each case among the cards of each model.
---@param list bb.GpuHealth[]
---@return table<string, bb.Rate[]>
function cards.medians(list)
  local models = {}
  for _, card in ipairs(list) do
    for _, entry in ipairs(card.model and card.rates or {}) do
      models[card.model] = models[card.model] or {}
      add_rate(models[card.model], entry, entry.rate)
    end
  end
  for _, rates in pairs(models) do
    for _, entry in ipairs(rates) do
      entry.rate = statistics.median(entry.rates)
    end
  end
  return models
end

return cards
