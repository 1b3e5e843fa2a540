-- Reads declared options from the words of a command line. A script declares its own options while
-- it runs, long after the common ones are needed. So each call takes the words that it knows, and
-- leaves the rest for the next. argparse cannot do that, and would take -1 for an option.
local core = require "blasbench.core"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---An option is a default and a help text. The type of the default says how the option is read. If
---there is no default, `kind` says it.
---@class bb.Option
---The default. With a list or nil, the option takes a list. With a number or a string, it takes one
---value. False gives --NAME, and true gives --no-NAME.
---@field [1] any
---The help text. If `kind` is "words", it is their name in the usage line, such as "FILE".
---@field [2]? string
---How an option without a default is read. In "reals", a range by factors is never rounded. "words"
---is a list of every argument that does not start with two dashes, and of all after --.
---@field kind? "list"|"reals"|"number"|"string"|"strings"|"boolean"|"words"
---@field unit? "bytes"|"seconds"|"fraction" Its numbers may then be written as 32MiB, 10s or 1%.
---@field group? string The heading under which --help lists it.
---@field position? integer It is given without its name, as the argument in this position.

---@class bb.CommonOption: bb.Option
---@field value_pattern? string The next word is its value only if it matches this pattern.
---@field implied_value? string Its value otherwise.

local arguments = {}

---Returns an option's spelling on the command line. A switch that is on by default is --no-NAME.
---@param name string
---@param option? bb.Option
---@return string
function arguments.flag(name, option)
  local prefix = option and option[1] == true and "--no-" or "--"
  return prefix .. name:gsub("_", "-")
end

---@param option bb.Option
---@return string
function arguments.kind(option)
  if option.kind then
    return option.kind
  elseif option[1] == nil or type(option[1]) == "table" then
    return "list"
  end
  return type(option[1])
end

---Returns the names of the options: the named ones alphabetically, then the positional ones.
---@param declared table<string, bb.Option>
---@return string[]
function arguments.names_in_order(declared)
  local names = text.sorted_keys(declared)
  table.sort(names, function(a, b)
    local first, second = declared[a].position or 0, declared[b].position or 0
    if first ~= second then
      return first < second
    end
    return a < b
  end)
  return names
end

---Returns the value of an option that has no "=", and whether that value is the following word.
---@param name string
---@param option bb.CommonOption|bb.Option
---@param following? string
---@return string|boolean value
---@return boolean is_following
local function separate_value(name, option, following)
  if arguments.kind(option) == "boolean" then
    return not option[1], false
  elseif option.value_pattern and not (following or ""):find(option.value_pattern) then
    return option.implied_value, false
  elseif not following or following:find "^%-%-%a" then
    core.usage_error(arguments.flag(name) .. " needs a value")
  end
  return following --[[@as string]], true
end

---Takes the declared options out of a list of words. "--" ends the options, and stays in the rest.
---@param words string[]
---@param declared table<string, bb.Option>
---@param advice string The text that follows an error message.
---@return table<string, (string|boolean)[]> given The values of each option that was given.
---@return string[] rest
function arguments.take(words, declared, advice)
  local name_of_flag = {}
  for name, option in pairs(declared) do
    if not option.position then
      name_of_flag[arguments.flag(name, option)] = name
    end
  end
  local given, rest, index = {}, {}, 1
  while words[index] and words[index] ~= "--" do
    local flag, equals, attached = words[index]:match "^([^=]*)(=?)(.*)$"
    flag = flag:gsub("_", "-")
    local name = name_of_flag[flag]
    if not name then
      table.insert(rest, words[index])
    else
      local value, is_following = attached, false
      if equals == "" then
        value, is_following = separate_value(name, declared[name], words[index + 1])
      elseif arguments.kind(declared[name]) == "boolean" then
        core.usage_error(("option '%s' does not take arguments; %s"):format(flag, advice))
      end
      given[name] = given[name] or {}
      table.insert(given[name], value)
      if is_following then
        index = index + 1
      end
    end
    index = index + 1
  end
  return given, table.move(words, index, #words, #rest + 1, rest)
end

---@param name string
---@param option bb.Option
---@param words any[] At least one.
---@return any
local function convert(name, option, words)
  for index, word in ipairs(option.unit and words or {}) do
    words[index] = values.without_units(word, option.unit)
  end
  local kind, last = arguments.kind(option), words[#words]
  if kind == "reals" then
    return values.list(table.concat(words, ","), false, true)
  elseif kind == "list" then
    local stays_text = type(option[1]) == "table" and type(option[1][1]) == "string"
    return values.list(table.concat(words, ","), stays_text)
  elseif kind == "strings" then
    return words
  elseif kind == "number" then
    local number = values.number(last)
    if not number then
      local message = ("%s must be one number (got '%s')"):format(arguments.flag(name), last)
      core.usage_error(table.concat({ message, values.suffix_advice(last) }, "; "))
    end
    return number
  end
  return last
end

---Returns the value of every declared option. One that was not given has its default.
---@param declared table<string, bb.Option>
---@param given table<string, any[]>
---@return table<string, any>
function arguments.values(declared, given)
  local result = {}
  for name, option in pairs(declared) do
    if given[name] then
      result[name] = convert(name, option, given[name])
    else
      result[name] = option[1]
    end
  end
  return result
end

return arguments
