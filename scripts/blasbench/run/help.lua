-- Writes a script's --help. argparse lays it out.
local argparse = require "blasbench.argparse"
local arguments = require "blasbench.run.arguments"
local columns = require "blasbench.util.columns"
local text = require "blasbench.util.text"

local help = {}

local MAX_DEFAULTS_SHOWN = 8

---@param option bb.Option
---@return string
local function description_of(option)
  local description, default = option[2] or "", option[1]
  if default == nil or type(default) == "boolean" then
    return description
  end
  if type(default) ~= "table" then
    default = { default }
  end
  local shown = {}
  for index, value in ipairs(default) do
    shown[index] = text.of(value)
  end
  if #shown == 0 then
    return description
  elseif #shown > MAX_DEFAULTS_SHOWN then
    shown = { shown[1], shown[2], "...", shown[#shown] }
  end
  return ("%s (default: %s)"):format(description, table.concat(shown, ","))
end

---@param parser any
---@param title string
---@param declared table<string, bb.Option>
local function add_group(parser, title, declared)
  local elements = {}
  for index, name in ipairs(arguments.names_in_order(declared)) do
    local option = declared[name]
    local flag, kind = arguments.flag(name, option), arguments.kind(option)
    if option.position then
      elements[index] = parser:argument(name):args "?"
    elseif kind == "boolean" then
      elements[index] = parser:flag(flag)
    else
      local is_list = kind == "list" or kind == "reals"
      elements[index] = parser:option(flag):argname(is_list and "LIST" or "VALUE")
    end
    elements[index]:description(description_of(option))
  end
  if elements[1] then
    parser:group(title, table.unpack(elements))
  end
end

---The headings that come first, in this order. Any others follow alphabetically.
local FIRST_HEADINGS = { "Options", "Sizes", "Types", "Arguments", "Timing", "Data", "Checks" }

---@param declared table<string, bb.Option>
---@return string[]
local function headings_of(declared)
  local others = {}
  for _, option in pairs(declared) do
    others[option.group or "Options"] = true
  end
  for _, heading in ipairs(FIRST_HEADINGS) do
    others[heading] = nil
  end
  local headings, sorted = { table.unpack(FIRST_HEADINGS) }, text.sorted_keys(others)
  return table.move(sorted, 1, #sorted, #headings + 1, headings)
end

---@param name string The script's name.
---@param summary? string
---@param script_options table<string, bb.Option>
---@param common_options table<string, bb.Option>
---@param words? string What the script's plain words are, if it takes any number of them.
---@return string
function help.text(name, summary, script_options, common_options, words)
  local usage = "Usage: blasbench " .. name
  for _, option_name in ipairs(arguments.names_in_order(script_options)) do
    if script_options[option_name].position then
      usage = ("%s [%s]"):format(usage, option_name)
    end
  end
  local width = math.max(60, columns.text_width())
  local parser = argparse("blasbench " .. name, summary):add_help(false):help_max_width(width)
  for _, heading in ipairs(headings_of(script_options)) do
    local group = {}
    for option_name, option in pairs(script_options) do
      if (option.group or "Options") == heading then
        group[option_name] = option
      end
    end
    add_group(parser, heading, group)
  end
  add_group(parser, "Options of every script", common_options)
  usage = usage .. " [options]" .. (words and (" %s..."):format(words) or "")
  return parser:usage(usage):get_help()
end

return help
