-- Divides a list into groups. Groups and their items keep the order in which they first appear.

local grouping = {}

---Groups the items by what a function returns for each.
---@generic T
---@param items T[]
---@param key_of fun(item: T, index: integer): any Returns nil to leave the item out.
---@return T[][] groups
---@return table<any, T[]> by_key The same groups, by their keys.
---@return any[] keys The key of each group.
function grouping.by(items, key_of)
  local groups, by_key, keys = {}, {}, {}
  for index, item in ipairs(items) do
    local key = key_of(item, index)
    if key ~= nil then
      local members = by_key[key]
      if not members then
        members = {}
        by_key[key] = members
        groups[#groups + 1] = members
        keys[#keys + 1] = key
      end
      members[#members + 1] = item
    end
  end
  return groups, by_key, keys
end

---These stand in for nil and NaN, which cannot be the keys of a table.
local ABSENT, NOT_A_NUMBER = {}, {}

---Splits numbered groups of rows further, by the value of one field.
---@param rows table<string, any>[]
---@param group_of integer[] The number of each row's group. An empty list means one group.
---@param name string
---@return integer[] group_of
---@return integer count The number of groups.
function grouping.split(rows, group_of, name)
  local by_value, finer, count = {}, {}, 0
  for index, row in ipairs(rows) do
    local number, value = group_of[index] or 1, row[name]
    if value == nil then
      value = ABSENT
    elseif value ~= value then
      value = NOT_A_NUMBER
    end
    local numbers = by_value[number] or {}
    if not numbers[value] then
      count = count + 1
      numbers[value] = count
      by_value[number] = numbers
    end
    finer[index] = numbers[value]
  end
  return finer, count
end

---Groups rows by the values of some fields.
---@generic T
---@param rows T[]
---@param names string[]
---@return T[][]
function grouping.by_fields(rows, names)
  local group_of = {}
  for _, name in ipairs(names) do
    group_of = grouping.split(rows, group_of, name)
  end
  local groups = grouping.by(rows, function(_, index)
    return group_of[index] or 1
  end)
  return groups
end

return grouping
