-- The winners in a record of tune, and their use in a sweep.
local core = require "blasbench.core"
local identity = require "blasbench.schema.identity"
local jsonl = require "blasbench.rows.jsonl"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.Tuning
---@field name string its path
---@field header table<string, any>
---@field winners bb.Row[]
---@field by_call table<string, string> the `algo` of each call that was tuned; also by its cache

local tuning_file = {}

---@param path string
---@return bb.Tuning
function tuning_file.read(path)
  local found = jsonl.read(path)
  if found.notice then
    session.notice(found.notice)
  end
  local tuning = { name = path, header = found.header, winners = {}, by_call = {} }
  for _, row in ipairs(found.rows) do
    if row.tuned == "winner" then
      -- Planned again, so that nothing but our own spellings is passed on.
      local winner, mistake = core.plan(row)
      if not winner or not tostring(winner.algo):find "^a" or row.status ~= "ok" then
        local cause = mistake or "a winner is ok, and has its algo in full"
        core.usage_error(("%s has a winner that cannot be: %s"):format(path, cause))
      end
      table.insert(tuning.winners, values.merge(row, winner))
    end
    -- The default's row comes before its challenger's.
    if row.tuned == "winner" or row.tuned == "default" then
      local call, algo = identity.call(row), row.tuned == "winner" and row.algo or "h1"
      tuning.by_call[call], tuning.by_call[call .. tostring(row.cache)] = algo, algo
    end
  end
  return next(tuning.by_call) and tuning or core.usage_error(path .. " is not from blasbench tune")
end

---An algorithm's numbers mean something in one version of the library alone.
---@param tuning bb.Tuning
---@param info table<string, any> of a device
function tuning_file.check(tuning, info)
  for _, name in ipairs { "library_version", "card" } do
    if tuning.header[name] ~= info[name] then
      local message = "%s was tuned for %s, and this is %s; its algorithms may not exist here, or "
        .. "may be others, so tune again"
      core.usage_error(text.printable(message:format(tuning.name, tuning.header[name], info[name])))
    end
  end
end

---Gives the planned cases that ask for it their tuned algorithm.
---@param planned bb.Planned[]
---@param path string
function tuning_file.apply(planned, path)
  local tuning, checked, untuned = tuning_file.read(path), {}, 0
  for _, case in ipairs(planned) do
    local row = case.row
    if case.tuned and not checked[row.device] and not session.run.settings.dry_run then
      tuning_file.check(tuning, session.device(row.device):info())
      checked[row.device] = true
    end
    if case.tuned then
      local call = identity.call(row)
      local algo = tuning.by_call[call .. row.cache] or tuning.by_call[call]
      row.algo, untuned = algo or "h1", untuned + (algo and 0 or 1)
    end
  end
  if untuned > 0 then
    local message = "%s has no tuning for %s, and the heuristic's first algorithm takes its place"
    session.notice(message:format(path, text.counted(untuned, "case")))
  end
end

return tuning_file
