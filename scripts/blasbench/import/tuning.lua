-- Reads the winning algorithms from a record of `blasbench tune`, and applies them to a sweep.
local core = require "blasbench.core"
local identity = require "blasbench.schema.identity"
local jsonl = require "blasbench.rows.jsonl"
local keys = require "blasbench.schema.keys"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.Tuning
---@field name string The record's path.
---@field header table<string, any>
---@field winners bb.Row[]
---@field by_call table<string, string> Each tuned call's `algo`, by call and by call plus `cache`.

local tuning = {}

---@param path string
---@return bb.Tuning
function tuning.read(path)
  local record = jsonl.read(path)
  if record.notice then
    session.notice(record.notice)
  end
  local tuned = { name = path, header = record.header, winners = {}, by_call = {} }
  for _, row in ipairs(record.rows) do
    if row.tuned == "winner" then
      -- Plan the row again, so that only values that the core has checked and spelled are used.
      local winner, message = core.plan(row)
      if not winner or not tostring(winner.algo):find "^a" or row.status ~= "ok" then
        local cause = message or "a winner is ok, and has its algo in full"
        core.usage_error(("%s has a winner that cannot be: %s"):format(path, cause))
      end
      table.insert(tuned.winners, values.merge(row, winner))
    end
    -- A winner's row comes after the default's row, and so replaces it here.
    if row.tuned == "winner" or row.tuned == "default" then
      local call = identity.call(row)
      local algo = row.tuned == "winner" and row.algo or "h1"
      tuned.by_call[call] = algo
      tuned.by_call[call .. tostring(row.cache)] = algo
    end
  end
  if not next(tuned.by_call) then
    core.usage_error(path .. " is not from blasbench tune")
  end
  return tuned
end

---An algorithm's numbers are valid only for one version of the library and one model of GPU.
---@param tuned bb.Tuning
---@param info table<string, any> The result of a device's `info` method.
function tuning.check(tuned, info)
  for _, name in ipairs { "library_version", "card" } do
    if tuned.header[name] ~= info[name] then
      local message = "%s was tuned for %s, and this is %s; its algorithms may not exist here, or "
        .. "may be others, so tune again"
      core.usage_error(text.printable(message:format(tuned.name, tuned.header[name], info[name])))
    end
  end
end

---Sets the algorithm of each planned case that has algo = "tuned".
---@param planned bb.Planned[]
---@param path string
function tuning.apply(planned, path)
  local tuned = tuning.read(path)
  local checked_devices, untuned_count = {}, 0
  for _, case in ipairs(planned) do
    local row = case.row
    if case.tuned then
      if keys.value(row, "library") then
        core.usage_error "a tuning is for one library; give it with --library, or leave tuning out"
      elseif not checked_devices[row.device] and not session.run.settings.dry_run then
        tuning.check(tuned, session.device(row.device):info())
        checked_devices[row.device] = true
      end
      local call = identity.call(row)
      local algo = tuned.by_call[call .. row.cache] or tuned.by_call[call]
      if not algo then
        algo = "h1"
        untuned_count = untuned_count + 1
      end
      row.algo = algo
    end
  end
  if untuned_count > 0 then
    local message = "%s has no tuning for %s, and the heuristic's first algorithm takes its place"
    session.notice(message:format(path, text.counted(untuned_count, "case")))
  end
end

return tuning
