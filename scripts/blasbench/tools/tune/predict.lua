-- Predicts the time that a measured call would take under `blasbench apply`.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local identity = require "blasbench.schema.identity"
local lt_case = require "blasbench.tools.tune.lt_case"
local options = require "blasbench.run.options"
local session = require "blasbench.run.session"
local sweep = require "blasbench.sweep.run"
local tuning = require "blasbench.import.tuning"
local values = require "blasbench.util.values"

local predict = {}

---Returns what a call must have in common with a winner. As in the preloaded library, the workspace
---and the allowed reductions need only suffice, and beta counts only by whether it is 0.
---@param row bb.Row
---@return string
local function signature_of(row)
  local call = values.merge(row, { alpha = 1, beta = row.beta == 0 and 0 or 1 })
  call.workspace, call.reduction = nil, nil
  return identity.call(call)
end

---@param case table<string, any>
---@param overrides table<string, any>
---@return number? time_us
local function time_of(case, overrides)
  local row = sweep.all(values.merge(case, overrides, { record = false }))[1]
  return row and row.time_us
end

---Reads a tuning, and returns a function that predicts a row's time. That measures the row's call
---and then its winner, which is checked, and scales the row's time by their ratio. It returns nil
---if the call has no winner.
---@param path string
---@return fun(row: bb.Row): number?
function predict.with(path)
  options.check_common()
  local tuned, algo_of = tuning.read(path), {}
  if not session.run.settings.dry_run then
    tuning.check(tuned, session.device(session.default_devices()[1]):info())
  end
  for _, winner in ipairs(tuned.winners) do
    algo_of[signature_of(winner)] = winner.algo
  end
  return function(row)
    local case = type(row) == "table" and row.time_us and lt_case.of(row)
    local planned = case and core.plan(case)
    local algo = planned and algo_of[signature_of(planned)]
    if not (case and algo) then
      return nil
    end
    tuning.check(tuned, session.device(row.device):info())
    local before_us = time_of(fields.spec_of(row), { check = false })
    local after_us = time_of(case, { algo = algo })
    return before_us and after_us and row.time_us * after_us / before_us
  end
end

return predict
