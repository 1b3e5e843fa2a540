-- Judges whether a row's time agrees with the times of its audit's rounds.
local catalog = require "blasbench.schema.catalog"
local statistics = require "blasbench.rows.statistics"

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

local audit_times = {}

---This is long enough for the host to queue the operands' fills and a graph.
audit_times.HEAD_START_US = 200

---A checked call may take this many times as long as the row's time, plus `slack_us` below.
local MARGIN = 1.03

---A single call on operands that were just written can be slower than one in a loop, since its code
---and its data are in other caches. If it is as slow on the data that was timed, it may take
---`cold_ratio` times the row's time, the measured penalty of the writing, and part of a launch.
---The CPU also gets `cold_us`, and the time to move the cached operands at `cold_gbps`. They cover
---a neighbour that slows the core for a while.
---
---Within one round, the checked call may take `round_slack_us` more than the call on the timed
---data. Single calls on a CPU vary too much to be compared in that way.
local ALLOWANCES = {
  gpu = {
    slack_us = 0.5, round_slack_us = 1.5, cold_ratio = MARGIN, cold_us = 0, cold_gbps = math.huge,
  },
  cpu = { slack_us = 1, round_slack_us = math.huge, cold_ratio = 1.5, cold_us = 30, cold_gbps = 2 },
}
---A call on the timed data was skipped if it took less than this fraction of every checked call.
local SKIPPED_FRACTION = 0.5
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
function audit_times.fastest_call_us(rounds, method)
  local overhead = least(rounds, "one_snapshot")
  if method == "sync" or method == "events" then
    overhead = math.max(0, least(rounds, "two_snapshots") - overhead)
  end
  return math.max(0, least(rounds, "new_data") - overhead)
end

---Returns the median time of the checked calls, in the same way.
---@param rounds bb.AuditTimes[]
---@param method string
---@return number
function audit_times.typical_call_us(rounds, method)
  local above_fastest_us = statistics.median(column(rounds, "new_data")) - least(rounds, "new_data")
  return audit_times.fastest_call_us(rounds, method) + above_fastest_us
end

---Returns the difference of two times within a round: its median, and its lower quartile.
---@param rounds bb.AuditTimes[]
---@param name string
---@param subtracted string
---@return number median
---@return number lower_quartile
local function difference_us(rounds, name, subtracted)
  local differences = {}
  for index, times in ipairs(rounds) do
    differences[index] = math.max(0, times[name] - times[subtracted])
  end
  table.sort(differences)
  return statistics.median(differences), differences[(#differences + 3) // 4]
end

---Returns how much longer a call takes on operands that were just written. Three quarters of the
---rounds must show half of it, so that code which skips calls at random cannot fake it.
---@param rounds bb.AuditTimes[]
---@return number
local function write_penalty_us(rounds)
  local median, lower_quartile = difference_us(rounds, "rewritten", "repeated")
  return math.min(median, 2 * lower_quartile)
end

---Returns whether the rounds themselves show less work on the timed data than on new data: either a
---little less in three quarters of them, or far less in any one. Both kinds of call are timed in
---the same way, so this needs no allowance for the launch.
---@param rounds bb.AuditTimes[]
---@param time_us number The row's time.
---@param slack_us number What a checked call may lose for other reasons.
---@return boolean
local function works_less_on_timed_data(rounds, time_us, slack_us)
  local _, usual_excess_us = difference_us(rounds, "new_data", "rewritten")
  local shortest_us =
    math.min(least(rounds, "rewritten"), least(rounds, "repeated") + write_penalty_us(rounds))
  return usual_excess_us - slack_us > (MARGIN - 1) * time_us
    or shortest_us < SKIPPED_FRACTION * (least(rounds, "new_data") - slack_us)
end

---Returns whether the call synchronizes. In every second round a delay kernel runs before the call,
---so a call that synchronizes blocks the host until that kernel has ended.
---@param rounds bb.AuditTimes[]
---@return boolean
local function waits_for_device(rounds)
  local count = 0
  for _, times in ipairs(rounds) do
    if times.enqueue > audit_times.HEAD_START_US / 2 then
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
function audit_times.verdict(rounds, claim, cached_bytes)
  local allowance, time_us = ALLOWANCES[catalog.capabilities(claim.device).kind], claim.time_us
  local fastest_us = audit_times.fastest_call_us(rounds, claim.method)
  local close_us = MARGIN * time_us + allowance.slack_us
  local code_bytes = rounds[1].new_code_bytes or 0
  local code_us = math.min(code_bytes / CODE_BYTES_PER_US, MAX_CODE_FRACTION * time_us)
  if audit_times.typical_call_us(rounds, claim.method) <= close_us then
    return "close"
  elseif works_less_on_timed_data(rounds, time_us, allowance.round_slack_us + code_us) then
    return "refused"
  elseif fastest_us <= close_us then
    return "close"
  end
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

return audit_times
