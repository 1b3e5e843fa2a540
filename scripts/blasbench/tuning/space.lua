-- The algorithms that there may be for a product: which to try first, and which lie near one.
local algo = require "blasbench.tuning.algo"
local values = require "blasbench.values"

---@class bb.Space
---@field private row bb.Row
---@field private processors integer
---@field private families bb.Families
---@field private by_id table<integer, bb.Family>
---@field private clusters integer[] the smallest first
local Space = {}
Space.__index = Space

local SPLITS = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 24, 32, 48, 64 }
local IN_PLACE, IN_COMPUTE_TYPE = 1, 2
local BYTES = { f64 = 8, cf32 = 8, cf64 = 16, f32 = 4, tf32 = 4, f16 = 2, bf16 = 2 }

---@param row bb.Row
---@param processors integer
---@param families bb.Families
---@return bb.Space
function Space.new(row, processors, families)
  local self = { row = row, processors = processors, families = families, by_id = {}, clusters = {} }
  for _, family in ipairs(families) do
    self.by_id[family.id] = family
  end
  local blocks = {}
  for id, name in pairs(families.cluster_names) do
    local across, down = name:match "(%d+)x(%d+)"
    blocks[id], self.clusters[#self.clusters + 1] = across * down + id / 1000, id
  end
  table.sort(self.clusters, function(a, b)
    return blocks[a] < blocks[b]
  end)
  return setmetatable(self, Space)
end

---A rough count of cycles, which serves only to put tiles in order. A block takes the longer of
---its arithmetic and its loads, blocks run in waves, and split sums are written and read again.
---@param tile integer
---@param splits integer
---@return number
function Space:cost(tile, splits)
  local row, bytes = self.row, BYTES[self.row.atype] or 1
  local high, wide = (self.families.tile_names[tile] or "64x64"):match "(%d+)x(%d+)"
  local blocks = math.ceil(row.m / high) * math.ceil(row.n / wide) * row.batch * splits
  local each_term = math.max(high * wide * bytes / 4096, (high + wide) * bytes / 48)
  local block = row.k / splits * each_term + 1000 + high * wide / 8
  local sums = splits > 1 and 3000 + row.m * row.n * row.batch * splits / 400 or 0
  return math.ceil(blocks / self.processors) * block + sums
end

---@param family bb.Family
---@param splits integer
---@return integer? the most exact scheme that it has
local function reduction_for(family, splits)
  local mask = family.reductions
  return splits == 1 and 0 or mask & IN_COMPUTE_TYPE ~= 0 and IN_COMPUTE_TYPE
    or mask & IN_PLACE ~= 0 and IN_PLACE
    or nil
end

---@param list integer[]
---@return integer[]
local function or_none(list)
  return list[1] and list or { 0 }
end

---Each tile of a family with each number of splits, the most promising first.
---@param id integer
---@param most integer
---@return bb.Algo[]
function Space:outlines(id, most)
  local family, found, cost = self.by_id[id], {}, {}
  for _, tile in ipairs(family and or_none(family.tiles) or {}) do
    for _, splits in ipairs(SPLITS) do
      local reduction = reduction_for(family, splits)
      if reduction and (splits == 1 or self.row.k >= 128 * splits) then
        found[#found + 1] = { a = id, t = tile, k = splits, r = reduction }
        cost[found[#found]] = self:cost(tile, splits) + #found * 1e-6
      end
    end
  end
  table.sort(found, function(a, b)
    return cost[a] < cost[b]
  end)
  return table.move(found, 1, most, 1, {})
end

---Every way to complete an outline with stages, a cluster and an option. Few of them exist.
---@param outline bb.Algo
---@param clustered boolean
---@return string[]
function Space:variants(outline, clustered)
  local family, found = self.by_id[outline.a], {}
  local base = values.merge({ i = 0, w = 0 }, outline)
  for _, cluster in ipairs(clustered and self.clusters or { 0 }) do
    for _, stages in ipairs(or_none(family.stages)) do
      for option = 0, family.most_option do
        found[#found + 1] = algo.spell(base, { c = cluster, s = stages, o = option })
      end
    end
  end
  return found
end

return Space
