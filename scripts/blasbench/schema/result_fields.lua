-- Looks up the result fields of result_field_table.lua, and adds a script's own.
local keys = require "blasbench.schema.keys"

---A unit's name, and its size in the unit that the field is stored in.
---@alias bb.DisplayUnit { [1]: string, [2]: number }

---@class bb.ResultField
---@field name string
---@field help? string Its meaning, for the manual. A script's own field has none.
---@field type? "number"|"string" A record in which the field has another type is refused.
---@field heading? string The heading of its column, if that is not its name.
---@field places? integer The digits to show after the decimal point.
---@field unit? string Follows the heading, in brackets.
---@field format? string|fun(value: number): string Formats a number, as string.format would.
---@field percent? number The field is shown as a percentage, and this is the value of 1%.
---@field scales? bb.DisplayUnit[] The units that a column can have, smallest first.
---@field scale_by? "min"|"max" Which of a column's values chooses its unit.
---@field column? number Tables of results show the fields that have this number, in its order.
---@field is_detail? boolean A printed table shows its column only with --columns.
---@field usual? any The column is left out if every row has this value.
---@field from_time? boolean The field is removed if the time turns out to be impossible.
---@field of_case? boolean The field describes the case, so it stays when the results are removed.
---@field var_may_shadow? boolean A script's var may have the same name, and then replaces it.
---@field script_may_set? boolean `validate` and `derive` may set it.
---@field is_added? boolean It is a script's own field.

---What a script can declare about a field of its own.
---@class bb.ResultFieldSpec
---@field name string
---@field heading? string
---@field places? integer
---@field unit? string
---@field format? string|fun(value: number): string

local result_fields = {}

result_fields.list = require "blasbench.schema.result_field_table"

---@type table<string, bb.ResultField>
local by_name = {}
for _, field in ipairs(result_fields.list) do
  by_name[field.name] = field
end

---Returns the description of a result field, or nil if the name is something else.
---@param name any
---@param row? table<string, any> A row whose vars may have taken the name.
---@return bb.ResultField?
function result_fields.find(name, row)
  local field = by_name[name]
  if field and field.var_may_shadow and row and keys.is_var(row, name) then
    return nil
  end
  return field
end

---Returns a row's value of a result field, or nil if a var has taken the field's name.
---@param row table<string, any>
---@param name string
---@return any
function result_fields.value(row, name)
  if result_fields.find(name, row) then
    return row[name]
  end
  return nil
end

---Returns the names of the fields that tables of results show, in order.
---@return string[]
function result_fields.columns()
  local names = {}
  for _, field in ipairs(result_fields.list) do
    if field.column then
      table.insert(names, field.name)
    end
  end
  table.sort(names, function(a, b)
    return by_name[a].column < by_name[b].column
  end)
  return names
end

---Removes the time from a row that turns out not to be ok, and all that follows from the time.
---@param row bb.Row
function result_fields.remove_time(row)
  for _, field in ipairs(result_fields.list) do
    if field.from_time then
      row[field.name] = nil
    end
  end
end

---Makes a name a result field, and the last column, unless it is one already.
---@param name string
---@return bb.ResultField
function result_fields.add(name)
  if not by_name[name] then
    by_name[name] = {
      name = name,
      column = #result_fields.list,
      var_may_shadow = true,
      script_may_set = true,
      is_added = true,
    }
    table.insert(result_fields.list, by_name[name])
  end
  return by_name[name]
end

return result_fields
