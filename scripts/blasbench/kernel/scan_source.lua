-- CUDA C++ as text: its top-level declarations, its macros and its kernels.
local source = {}

---A declaration or definition that is inside nothing but namespaces.
---@class bb.Item
---@field from integer
---@field to integer
---@field first_line integer
---@field last_line integer
---@field code string with blanks for comments, strings and directives
---@field head string its words up to and with its name
---@field name string
---@field scope string its namespaces, as in "a::b::"
---@field is_function boolean

---@param text string
---@return string with only its line ends left
local function blanked(text)
  return (text:gsub("[^\n]", " "))
end

---The end of a line, or of those that backslashes join to it.
---@param text string
---@param at integer
---@return integer
local function line_end(text, at)
  repeat
    at = text:find("\n", at + 1, true) or #text + 1
  until text:sub(at - 1, at - 1) ~= "\\" or at > #text
  return at - 1
end

---@param text string
---@param at integer of a quote, a slash or a hash
---@return integer? the end of the comment, literal or directive that starts there
local function end_of_aside(text, at)
  local mark, before = text:sub(at, at), text:sub(math.max(1, at - 40), at - 1)
  local raw = before:find "R$" and text:match('^"([^(%s]*)%(', at)
  if mark == "#" or text:find("^//", at) then
    return line_end(text, at)
  elseif text:find("^/%*", at) then
    return select(2, text:find("*/", at + 2, true)) or #text
  elseif raw then
    return select(2, text:find(")" .. raw .. '"', at, true)) or #text
  elseif mark == "/" or mark == "'" and before:find "%f[%w_]%d[%w']*$" then
    return nil -- a division, or a separator of digits
  end
  repeat
    at = text:find("[\\\n" .. mark .. "]", at + 1) or #text
    local escape = text:sub(at, at) == "\\"
    at = escape and at + 1 or at
  until not escape or at >= #text
  return at
end

---Each branch of an #if may open the same function, so only the first one counts then.
---@param pieces string[]
---@param from? integer the first piece of a later branch
local function drop_if_unbalanced(pieces, from)
  if from and table.concat(pieces, "", from):gsub("%b{}", ""):find "[{}]" then
    for index = from, #pieces do
      pieces[index] = blanked(pieces[index])
    end
  end
end

---@param text string
---@return string code
---@return table<string, string> macros with their bodies
local function code_of(text)
  local pieces, macros, done, alternative = {}, {}, 0, nil
  local at = text:find "[\"'/#]"
  while at do
    local last = end_of_aside(text, at)
    if last then
      local aside = text:sub(at, last)
      local name, body = aside:match "^#%s*define%s+([%w_]+)(.*)"
      pieces[#pieces + 1], done = text:sub(done + 1, at - 1) .. blanked(aside), last
      if name then
        macros[name] = (macros[name] or "") .. body
      elseif aside:find "^#%s*e[nl]" then
        drop_if_unbalanced(pieces, alternative)
        alternative = aside:find "^#%s*el" and #pieces + 1
      end
    end
    at = text:find("[\"'/#]", (last or at) + 1)
  end
  return table.concat(pieces) .. text:sub(done + 1), macros
end

---@param head string what comes before a brace
---@return boolean
local function opens_scope(head)
  return (head:find "%f[%w_]namespace%f[^%w_]" or head:find "^extern%s*$") ~= nil
end

---@param head string
---@return boolean
local function opens_function(head)
  local plain = head:gsub("__%w+__%s*%b()", ""):gsub("alignas%s*%b()", "")
  return plain:find "%)[^=]*$" ~= nil and not plain:find "=%s*%["
end

---@param code string
---@param from integer
---@return integer? the item's end; nil if a namespace opens or closes there instead
---@return integer next
local function end_of_item(code, from)
  local at = from
  while true do
    at = code:find("[;{}(]", at) or #code + 1
    local mark, head = code:sub(at, at), code:sub(from, at - 1)
    if mark == ";" or mark == "" then
      return at, at + 1
    elseif mark == "}" or mark == "{" and opens_scope(head) then
      return nil, at + 1
    end
    at = select(2, code:find(mark == "(" and "^%b()" or "^%b{}", at)) or #code
    if mark == "{" and opens_function(head) then
      return at, at + 1
    end
    at = at + 1
  end
end

---@param code string
---@return { head: string, name: string, is_function: boolean, [string]: any }
local function item_of(code)
  local plain = code:gsub("^template%s*%b<>", ""):gsub("__%w[%w_]*__%s*%b()", "")
  local type_head = plain:match "^%s*struct%s+[%w_]+%s*%f[{:<]"
    or plain:match "^%s*class%s+[%w_]+%s*%f[{:<]"
  local head = type_head or plain:match "^[^(=%[;{]*"
  local name = head:find "%f[%w_]operator%f[^%w_]" and "operator"
    or head:gsub("%b<>%s*$", ""):match "([%a_][%w_]*)%s*$"
  local is_function = not type_head and plain:sub(#head + 1, #head + 1) == "("
  return { code = code, head = head, name = name or "", is_function = is_function }
end

---@param text string
---@return bb.Item[]
---@return table<string, string> macros
function source.items(text)
  local code, macros = code_of(text)
  local items, scopes, line, counted = {}, {}, 1, 0
  ---@param at integer
  ---@return integer
  local function line_at(at)
    line, counted = line + select(2, code:sub(counted + 1, at - 1):gsub("\n", "")), at - 1
    return line
  end
  local from = code:find "%S"
  while from do
    local to, after = end_of_item(code, from)
    if to then
      local item = item_of(code:sub(from, to))
      item.from, item.to, item.scope, items[#items + 1] = from, to, table.concat(scopes), item
      item.first_line, item.last_line = line_at(from), line_at(to)
    elseif code:sub(after - 1, after - 1) == "{" then
      local namespace = code:sub(from, after):match "namespace%s+([%w_:]+)"
      scopes[#scopes + 1] = namespace and namespace .. "::" or ""
    else
      table.remove(scopes)
    end
    from = code:find("%S", after)
  end
  return items, macros
end

---The kernels that a source defines without a macro. A template's name is followed by "<...>".
---@param text string
---@return string[]
function source.kernels(text)
  local names = {}
  for _, item in ipairs((source.items(text))) do
    if item.head:find "__global__" and item.code:find "}$" then
      local template = item.code:find "^template" and "<...>" or ""
      names[#names + 1] = item.scope .. item.name .. template
    end
  end
  return names
end

return source
