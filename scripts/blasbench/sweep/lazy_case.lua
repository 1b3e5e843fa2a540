-- A case as a sweep's functions see it.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local own = require "blasbench.sweep.custom_impl"

---Each function runs when its value is first asked for, so they may use each other in any order.
---A key that was not given reads as its default.
---@param chosen table<string, any> gets the functions' results
---@return table<string, any>
local function view_of(chosen)
  local view, running = {}, {}

  ---@param name string
  ---@return any
  local function derived(name)
    local known = { [own.FIELD] = chosen[own.FIELD] }
    for other in pairs(chosen) do
      local key = fields.key[other]
      local follows = key and (key.group == "step" or other:find "^ld" or other:find "^stride")
      local counts = key and key.group ~= "kernel" and other ~= "algo"
      if counts and not follows and not running[other] then
        known[other] = view[other]
      end
    end
    return (core.plan(known) or {})[name]
  end

  return setmetatable(view, {
    __index = function(_, name)
      local key = fields.key[name]
      if running[name] then
        core.refuse(("the function for %s needs its own result"):format(name))
      elseif type(chosen[name]) == "function" then
        running[name] = true
        local value = chosen[name](view)
        if value == nil then
          core.refuse(("the function for %s returned nothing"):format(name))
        end
        chosen[name], running[name] = value, nil
      end
      if chosen[name] ~= nil then
        return chosen[name]
      elseif not key then
        return own.define(chosen[own.FIELD], view, name)
      elseif name == "routine" or catalog.routine(view.routine).has[name] == false then
        return nil
      elseif key.group == "dimension" then
        return name == "k" and catalog.routine(view.routine).band_width or view.size
      elseif key.default ~= nil or name == "size" or name == "label" or key.group == "kernel" then
        return key.default
      end
      return derived(name)
    end,
  })
end

return { of = view_of }
