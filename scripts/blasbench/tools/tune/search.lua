-- The search for fast algorithms, in quick trials that are not checked. On Hopper the first call of
-- a kernel takes about 4 ms, so there is time for a few hundred of the many thousands. Half of it
-- goes to the promising tiles in their plainest form, and the rest to the neighbours of the best.
local core = require "blasbench.core"
local Space = require "blasbench.tools.tune.space"

---@class bb.SearchEnv
---@field row bb.Row
---@field processors integer
---@field families bb.Families
---@field accept fun(algos: string[]): string[] by place, in full, those that the library takes
---@field time fun(algos: string[]): number[] of each; math.huge for one that fails
---@field left fun(): number seconds

---@class bb.Search
---@field private env bb.SearchEnv
---@field private space bb.Space
---@field private times table<string, number>
---@field private tried string[]
---@field private each number seconds that a trial has taken of late
local Search = {}
Search.__index = Search

local RANKS, MAX_AT_ONCE, RETIMED = 16, 16, 16
local BROAD_SHARE, TILE_CONFIGS, OTHER_TILE_CONFIGS = 0.45, 2000, 3

---Times those that the library takes and that are new, for as long as there is time.
---@param candidates string[]
function Search:try(candidates)
  local accepted, fresh = self.env.accept(candidates), {}
  for index = 1, #candidates do
    local full = accepted[index]
    if full and not self.times[full] and not fresh[full] then
      fresh[#fresh + 1], fresh[full] = full, true
    end
  end
  local first = 1
  while fresh[first] and (self.env.left() > self.each or not self.tried[2]) do
    local before = self.env.left()
    local count = math.floor(math.max(1, math.min(before / self.each / 2, MAX_AT_ONCE)))
    local batch = table.move(fresh, first, first + count - 1, 1, {})
    for index, time in ipairs(self.env.time(batch)) do
      self.times[batch[index]], self.tried[#self.tried + 1] = time, batch[index]
    end
    self.each, first = math.max((before - self.env.left()) / #batch, 1e-4), first + count
  end
end

---@return string[] the fastest first, without those that failed
function Search:ranked()
  local list, times = {}, self.times
  for _, spelling in ipairs(self.tried) do
    list[#list + 1] = times[spelling] < math.huge and spelling or nil
  end
  table.sort(list, function(a, b)
    return times[a] < times[b] or times[a] == times[b] and a < b
  end)
  return list
end

---@param tile_config bb.Algo
---@return string? the first way to complete it that the library takes
function Search:completed(tile_config)
  local variants = self.space:variants(tile_config)
  local accepted = self.env.accept(variants)
  for index = 1, next(accepted) and #variants or 0 do
    if accepted[index] then
      return accepted[index]
    end
  end
  return nil
end

---Goes down the outlines of the heuristic's families in turn, and tries a few of the others'.
---@param until_left number the seconds that are to be left
function Search:go_broad(until_left)
  local favoured, lists = {}, {}
  for _, spelling in ipairs(self.tried) do
    favoured[core.parse_algo(spelling).id] = true
  end
  for _, family in ipairs(self.env.families) do
    -- Listing the tiles of a large family that the heuristic ignores would take too long.
    local is_worth = favoured[family.id] or #family.tiles < 100
    local most = favoured[family.id] and TILE_CONFIGS or OTHER_TILE_CONFIGS
    lists[#lists + 1] = is_worth and self.space:tile_configs(family.id, most) or nil
  end
  local batch = {}
  for place = 1, TILE_CONFIGS do
    for _, tile_configs in ipairs(lists) do
      batch[#batch + 1] = tile_configs[place] and self:completed(tile_configs[place])
    end
    if self.env.left() - #batch * self.each <= until_left then
      break
    elseif #batch >= MAX_AT_ONCE then
      self:try(batch)
      batch = {}
    end
  end
  self:try(batch)
end

---Varies the best that has not been varied. A tile gets two turns, so that others get theirs.
---@param until_left number
function Search:go_deep(until_left)
  local varied, turns = {}, {}
  repeat
    local chosen
    for _, spelling in ipairs(self:ranked()) do
      local settings = core.parse_algo(spelling)
      local tile = settings.id .. " " .. settings.tile
      if not varied[spelling] and (turns[tile] or 0) < 2 then
        chosen, varied[spelling], turns[tile] = spelling, true, (turns[tile] or 0) + 1
        break
      end
    end
    self:try(chosen and self.space:neighbours(core.parse_algo(chosen)) or {})
  until not chosen or self.env.left() <= until_left + self.each
end

---@param env bb.SearchEnv
---@return string[] ranked every algorithm that ran but the default, the fastest first
function Search.run(env)
  local space, seconds = Space.new(env.row, env.processors, env.families), env.left()
  local self = setmetatable({ env = env, space = space, times = {}, tried = {} }, Search)
  local ranks = {}
  for rank = 1, RANKS do
    ranks[rank] = "h" .. rank
  end
  self.each = seconds / 4
  self:try(ranks)
  local default = self.tried[1]
  if not default then
    return {}
  end
  self:go_broad((1 - BROAD_SHARE) * seconds)
  self:go_deep(0.02 * seconds)
  -- A single trial may have been lucky, or the card cooler.
  local best = table.move(self:ranked(), 1, env.left() > -self.each and RETIMED or 0, 1, {})
  for index, time in ipairs(best[1] and self.each < seconds / 100 and env.time(best) or {}) do
    self.times[best[index]] = (self.times[best[index]] + time) / 2
  end
  self.times[default] = math.huge
  return self:ranked()
end

return Search
