-- The algorithms that there may be for a product: which to try first, and which lie near one.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"

---@class bb.Space
---@field private row bb.Row
---@field private processors integer
---@field private families bb.Families
---@field private by_id table<integer, bb.Family>
---@field private clusters integer[] the smallest first
local Space = {}
Space.__index = Space

local SPLITS = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 24, 32, 48, 64 }
local IN_PLACE, IN_COMPUTE_TYPE, MAX_OPTIONS = 1, 2, 15

---@param row bb.Row
---@param processors integer
---@param families bb.Families
---@return bb.Space
function Space.new(row, processors, families)
  local self =
    { row = row, processors = processors, families = families, by_id = {}, clusters = {} }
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
  local row, bytes = self.row, catalog.element_bytes(self.row.atype)
  local high, wide = (self.families.tile_names[tile] or "64x64"):match "(%d+)x(%d+)"
  high, wide = tonumber(high), tonumber(wide)
  local blocks = math.ceil(row.m / high) * math.ceil(row.n / wide) * row.batch * splits
  local each_term = math.max(high * wide * bytes / 4096, (high + wide) * bytes / 48)
  local block = row.k / splits * each_term + 1000 + high * wide / 8
  local sums = splits > 1 and 3000 + row.m * row.n * row.batch * splits / 150 or 0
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

---The tiles of a family, each with a number of splits, the most promising first. What splitting
---costs depends on much that `cost` cannot know, so those with and without it take turns.
---@param id integer
---@param most integer
---@return bb.Algo[]
function Space:tile_configs(id, most)
  local family, whole, split, cost = self.by_id[id], {}, {}, {}
  for _, tile in ipairs(or_none(family.tiles)) do
    local best
    for _, splits in ipairs(SPLITS) do
      local reduction = reduction_for(family, splits)
      if not reduction or splits > 1 and self.row.k < 128 * splits then
        break
      end
      local tile_config = { id = id, tile = tile, splits = splits, reduction = reduction }
      cost[tile_config] = self:cost(tile, splits) + tile * 1e-6
      whole[#whole + 1] = splits == 1 and tile_config or nil
      best = splits > 1 and (not best or cost[tile_config] < cost[best]) and tile_config or best
    end
    split[#split + 1] = best
  end
  local found = {}
  for _, list in ipairs { whole, split } do
    table.sort(list, function(a, b)
      return cost[a] < cost[b]
    end)
  end
  for place = 1, math.min(#whole, most) do
    found[#found + 1] = whole[place]
    found[#found + 1] = split[place]
  end
  return found
end

---The ways to complete an outline without a cluster, which alone can use every multiprocessor.
---Few of them exist.
---@param tile_config bb.Algo
---@return string[]
function Space:variants(tile_config)
  local family, found = self.by_id[tile_config.id], {}
  local stages = or_none(family.stages)
  for _, cluster in ipairs { 0, self.clusters[1] } do
    for place = #stages, 1, -1 do
      for option = 0, math.min(family.max_option, MAX_OPTIONS) do
        local changes = { cluster = cluster, stages = stages[place], option = option }
        found[#found + 1] = core.spell_algo(tile_config, changes)
      end
    end
  end
  return found
end

---The algorithms that differ from one in a single setting.
---@param settings bb.Algo
---@return string[]
function Space:neighbours(settings)
  local family, found = self.by_id[settings.id], {}
  ---@param changes bb.Algo
  local function add(changes)
    found[#found + 1] = core.spell_algo(settings, changes)
  end
  for _, splits in ipairs(family and SPLITS or {}) do
    local reduction = reduction_for(family, splits)
    local is_near = splits == 1
      or splits <= 2 * settings.splits + 2 and 2 * splits >= settings.splits
    if reduction and is_near and self.row.k >= 64 * splits then
      add { splits = splits, reduction = reduction }
    end
  end
  for _, cluster in ipairs(family and settings.cluster ~= 0 and self.clusters or {}) do
    add { cluster = cluster }
  end
  for option = 0, family and family.max_option or -1 do
    add { option = option }
  end
  for _, stages in ipairs(family and family.stages or {}) do
    add { stages = stages }
  end
  if family and family.swizzles then
    add { swizzle = 1 - settings.swizzle }
  end
  return found
end

return Space
