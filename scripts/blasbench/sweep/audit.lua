-- Makes sure that a row's time is that of calls that were right.
--
-- Timed calls repeat the same data, so code can skip work in them and still be right. The audit
-- times single calls on data that the code has never seen, and checks each result. Those calls must
-- have done their work, so a row may not be faster than the fastest of them.
-- core/measure/audit.h describes a round, and docs/checking.md what this does and does not find.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local libraries = require "blasbench.run.libraries"
local result_fields = require "blasbench.schema.result_fields"
local session = require "blasbench.run.session"
local statistics = require "blasbench.rows.statistics"
local under_way = require "blasbench.run.under_way"
local validate = require "blasbench.sweep.validate"
local values = require "blasbench.util.values"

---The times of a round, in microseconds.
---@class bb.AuditTimes
---@field new_data number
---@field enqueue number How long the host took to enqueue that call.
---@field repeated number A call on the timed data that repeats the call before it.
---@field rewritten number The same, after the operands were written with the bits that they had.
---@field new_code_bytes? integer The size of the module, if one was loaded for the checked call.
---@field one_snapshot number
---@field two_snapshots number
---@field doubt? string Why the result on new data could not be confirmed. Its time does not count.

---Has the core make one round with a runner. It returns nil if that has failed the row.
---@alias bb.MeasureRound fun(runner: userdata?, is_repeat: boolean?): bb.AuditTimes?

---How the rounds of one case are made.
---@class bb.Auditor
---@field footprint number The bytes of its operands.
---@field round fun(measure: bb.MeasureRound, seed: integer): bb.AuditTimes?
---@field finish? fun() Is called after the last round, unless the device is lost.

local audit = {}

---A checked call may take this many times as long as the row's time, plus `slack_us` below.
local MARGIN = 1.03

---A single call on operands that were just written can be slower than one in a loop, since its code
---and its data are in other caches. If it is as slow on the data that was timed, it may take
---`cold_ratio` times the row's time, the measured penalty of the writing, and part of a launch.
---The CPU also gets `cold_us`, and the time to move the cached operands at `cold_gbps`. They cover
---a neighbour that slows the core for a while.
local ALLOWANCES = {
  gpu = { slack_us = 0.5, cold_ratio = MARGIN, cold_us = 0, cold_gbps = math.huge },
  cpu = { slack_us = 1, cold_ratio = 1.5, cold_us = 30, cold_gbps = 2 },
}
---A single call also has some launch overhead that back-to-back calls hide. The allowance for it is
---the time of one snapshot, multiplied by this for each method of timing. A plain loop gets more,
---because a call's upload of its arguments can overlap the call before it. The host's clock gets
---more, because after a call that synchronizes, the snapshot's launch latency is in the time.
local LAUNCH_FRACTIONS = { graph = 0.35, events = 0.35, loop = 0.85, sync = 0.55 }
---The factor for a call that synchronizes and is timed with CUDA events. The GPU is then idle
---until the host has woken up and launched the snapshot.
local WAITING_LAUNCH_FRACTION = 2.5
---The penalty counts up to this many times the row's time. A kernel that is bound by latency loses
---less, and code that watches a clock could fake any penalty.
local MAX_PENALTY_RATIO = 2
---The first launch of a module fetches its code at no less than this rate, and loses no more than
---this fraction of its time. On an H200, 96 KB of code without a loop lost 2.1 us, or 21%.
local CODE_BYTES_PER_US, MAX_CODE_FRACTION = 32e3, 0.3

---Each verdict needs at least `least` rounds, and more up to `most` while there is time for them.
---Many rounds can meet code that skips only some of its calls, and so stays within the allowance.
local ROUNDS = {
  close = { least = 1, most = 64, seconds = 0.02 },
  cold = { least = 4, most = 64, seconds = 0.05 },
  refused = { least = 12, most = 64, seconds = 0.5 },
}

---Why a row can be faster than its checked calls.
local CAUSES = {
  gpu = "it skips work while it is timed",
  cpu = "either it skips work while it is timed, or the CPU has learned its branches from the "
    .. "repeated data",
}

---A row that seems too fast is timed again, in case the device was slower only during the audit.
local MAX_TIMINGS = 3

---This is long enough for the host to queue the operands' fills and a graph.
local HEAD_START_US = 200
---With a user's data, the time that is audited is sampled for this many seconds.
local STAND_IN_BUDGET = 0.02
local MAX_SEED = 1 << 40

---@class bb.Audit
---@field private case bb.Planned
---@field private device bb.Device
---@field private auditor bb.Auditor
---@field private seed integer
---@field private rounds integer So far, over all timings. No round repeats another's data.
---@field private stopped_at? bb.Row
local Audit = {}
Audit.__index = Audit

---Measures the case with a copy of its row, and without a user's data. Only a failure reaches the
---case's own row.
---@private
---@param request table<string, any>
---@param changes table<string, any> To the row.
---@return bb.Row? Nil after a failure.
function Audit:measure(request, changes)
  local row = self.case.row
  request.row, request.check = values.merge(row, changes), true
  self.device:sync()
  under_way.step { self.case }
  if core.measure({ request }, self.device, session.run.settings.timeout) then
    self.stopped_at = row
  end
  local outcome = request.row
  if outcome.status == "ok" then
    return outcome
  end
  local reason = outcome.reason
  if outcome.status == "wrong" then
    reason = reason .. "; it was right before it was timed"
  end
  validate.fail(row, outcome.status, outcome.reason_code, reason)
  return nil
end

---Returns the row whose time is compared with the checked calls. A user's data may really be faster
---than random data, so such a case is timed once more on the built-in data.
---@private
---@param resources any[]
---@return bb.Row?
function Audit:claim(resources)
  local case, mode = self.case, self.case.row.mode
  if not (case.buffers and catalog.routine(case.row.routine).has_operands) then
    return case.row
  end
  local changes = { mode = mode == "sustained" and "burst" or mode, budget = STAND_IN_BUDGET }
  changes.recheck = false
  return self:measure({ runner = case.runner and case.runner.bind(resources) }, changes)
end

---@private
---@param claim bb.Row
---@return bb.AuditTimes?
function Audit:round(claim)
  self.rounds = self.rounds + 1
  local options = { seed = self.seed + self.rounds * MAX_SEED, head_start_us = HEAD_START_US }
  options.uses_graph = claim.method == "graph"
  -- Plain calls may have been timed with the host ahead of the device, or with the device idle.
  if not options.uses_graph then
    options.head_start_us = self.rounds % 2 * (HEAD_START_US + claim.time_us)
  end
  return self.auditor.round(function(runner, is_repeat)
    local request = { runner = runner, audit = values.merge(options, { is_repeat = is_repeat }) }
    return self:measure(request, { cache = "warm" }) and request.audit_times
  end, options.seed)
end

---@param rounds bb.AuditTimes[]
---@param name string
---@return number[]
local function column(rounds, name)
  local numbers = {}
  for index, times in ipairs(rounds) do
    numbers[index] = times[name]
  end
  return numbers
end

---@param rounds bb.AuditTimes[]
---@param name string
---@return number
local function least(rounds, name)
  return math.min(table.unpack(column(rounds, name)))
end

---Returns the time of the fastest checked call, as the row's method would have measured it. A batch
---shares the cost of its launch and its events among its calls, but a single call has all of it.
---@param rounds bb.AuditTimes[]
---@param method string
---@return number
local function fastest_call_us(rounds, method)
  local overhead = least(rounds, "one_snapshot")
  if method == "sync" or method == "events" then
    overhead = math.max(0, least(rounds, "two_snapshots") - overhead)
  end
  return math.max(0, least(rounds, "new_data") - overhead)
end

---Returns how much longer a call takes on operands that were just written. Three quarters of the
---rounds must show half of it, so that code which skips calls at random cannot fake it.
---@param rounds bb.AuditTimes[]
---@return number
local function write_penalty_us(rounds)
  local penalties = {}
  for index, times in ipairs(rounds) do
    penalties[index] = math.max(0, times.rewritten - times.repeated)
  end
  table.sort(penalties)
  local lower_quartile = penalties[(#penalties + 3) // 4]
  return math.min(statistics.median(penalties), 2 * lower_quartile)
end

---Returns whether the call synchronizes. In every second round a delay kernel runs before the call,
---so a call that synchronizes blocks the host until that kernel has ended.
---@param rounds bb.AuditTimes[]
---@return boolean
local function waits_for_device(rounds)
  local count = 0
  for _, times in ipairs(rounds) do
    if times.enqueue > HEAD_START_US / 2 then
      count = count + 1
    end
  end
  return count > #rounds / 3
end

---Says how a row's time stands to the rounds that were confirmed.
---@param rounds bb.AuditTimes[] At least one.
---@param claim { time_us: number, method: string, device: bb.DeviceName }
---@param cached_bytes number The bytes of the operands that can be in the cache.
---@return "close"|"cold"|"refused"
function audit.verdict(rounds, claim, cached_bytes)
  local allowance, time_us = ALLOWANCES[catalog.capabilities(claim.device).kind], claim.time_us
  local fastest_us = fastest_call_us(rounds, claim.method)
  if fastest_us <= MARGIN * time_us + allowance.slack_us then
    return "close"
  end
  local code_bytes = rounds[1].new_code_bytes or 0
  local code_us = math.min(code_bytes / CODE_BYTES_PER_US, MAX_CODE_FRACTION * time_us)
  local rewritten_us = statistics.median(column(rounds, "rewritten"))
  if least(rounds, "new_data") - code_us > MARGIN * rewritten_us + allowance.slack_us then
    return "refused"
  end
  local launch_fraction = LAUNCH_FRACTIONS[claim.method]
  if waits_for_device(rounds) then
    launch_fraction = WAITING_LAUNCH_FRACTION
  end
  local cold_us = allowance.cold_us + cached_bytes / allowance.cold_gbps / 1e3
    + launch_fraction * least(rounds, "one_snapshot")
    + math.min(write_penalty_us(rounds), MAX_PENALTY_RATIO * time_us)
  if fastest_us - code_us > allowance.cold_ratio * time_us + cold_us then
    return "refused"
  end
  return "cold"
end

---Makes rounds until there is a verdict.
---@private
---@param claim bb.Row
---@return string? verdict Nil if a round has failed the row.
---@return bb.AuditTimes[] confirmed
function Audit:judge(claim)
  local info = libraries.setup_of(self.device)
  local cached_bytes = math.min(self.auditor.footprint, info.l2_bytes or math.huge)
  local start, confirmed, count = core.now(), {}, 0
  while true do
    local times = self:round(claim)
    if not times then
      return nil, confirmed
    elseif not times.doubt then
      table.insert(confirmed, times)
    end
    count = count + 1
    local verdict = "refused"
    if confirmed[1] then
      verdict = audit.verdict(confirmed, claim, cached_bytes)
    end
    local needed = ROUNDS[verdict]
    local has_time = count < needed.most and core.now() - start < needed.seconds
    if count >= needed.least and not has_time then
      if not confirmed[1] then
        validate.fail(self.case.row, "wrong", "wrong_result", "on new data: " .. times.doubt)
        return nil, confirmed
      end
      return verdict, confirmed
    end
  end
end

---@private
---@param claim bb.Row
---@param confirmed bb.AuditTimes[]
function Audit:refuse(claim, confirmed)
  local message = "a timed call took %.4g us, but the fastest of %d checked calls on new data took "
    .. "%.4g us; %s"
  local fastest_us = fastest_call_us(confirmed, claim.method)
  local cause = CAUSES[catalog.capabilities(claim.device).kind]
  local reason = message:format(claim.time_us, #confirmed, fastest_us, cause)
  validate.fail(self.case.row, "error", "misleading_time", reason)
end

---@param time_again fun(): bb.Row? Measures the case again. Returns a row if the run must stop.
---@return bb.Row? stopped_at The row at which the run must stop.
function Audit:run(time_again)
  local row = self.case.row
  local resources <close> = values.close_list()
  for timing = 1, MAX_TIMINGS do
    local claim = self:claim(resources)
    if not claim then
      break
    end
    local verdict, confirmed = self:judge(claim)
    if not verdict then
      break
    end
    row.audit_us = fastest_call_us(confirmed, claim.method)
    if verdict ~= "refused" then
      row.audited = true
      break
    elseif timing == MAX_TIMINGS then
      self:refuse(claim, confirmed)
    elseif claim == row then
      result_fields.remove_time(row)
      row.status, row.rivals = "planned", nil
      self.stopped_at = time_again()
      if row.status ~= "ok" then
        break
      end
    end
  end
  if not row.audited then
    row.audit_seed = self.seed
  end
  if self.auditor.finish and not self.stopped_at then
    self.auditor.finish()
  end
  return self.stopped_at
end

---@param case bb.Planned
---@return bb.Auditor
local function routine_auditor(case)
  return {
    footprint = case.row.footprint,
    round = function(measure)
      local resources <close> = values.close_list()
      return measure(case.runner and case.runner.bind(resources))
    end,
  }
end

---Returns the audit of a case, or nil if it gets none. Call this before the case is timed.
---@param case bb.Planned
---@param device bb.Device
---@param shared table What the cases of the group have left for each other.
---@return bb.Audit?
function audit.prepare(case, device, shared)
  local row, runner = case.row, case.runner
  if not (case.audit and case.check) or row.status ~= "planned" or row.mode == "untimed" then
    return nil
  end
  local auditor
  if runner and runner.auditor then
    auditor = runner.auditor(case, shared)
  elseif catalog.routine(row.routine).has_operands and row.bytes > 0 then
    local impl = not runner and catalog.capabilities(row.device).impls[row.impl]
    auditor = not (impl and impl.is_reference) and routine_auditor(case) or nil
  end
  if not auditor then
    return nil
  end
  local seed = case.audit_seed or (1 + core.random_bits() % (MAX_SEED - 1))
  return setmetatable(
    { case = case, device = device, auditor = auditor, seed = seed, rounds = 0 },
    Audit
  )
end

return audit
