-- CUDA C++ as text: its top-level declarations, its kernels, and leaving out what is the host's.
local source = {}

---A declaration or definition that is inside nothing but namespaces.
---@class bb.Item
---@field from integer
---@field to integer
---@field first_line integer
---@field last_line integer
---@field code string with blanks for comments, strings and directives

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

---@param text string
---@return string
local function code_of(text)
  local pieces, done = {}, 0
  local at = text:find "[\"'/#]"
  while at do
    local last = end_of_aside(text, at)
    if last then
      pieces[#pieces + 1] = text:sub(done + 1, at - 1) .. blanked(text:sub(at, last))
      done = last
    end
    at = text:find("[\"'/#]", (last or at) + 1)
  end
  return table.concat(pieces) .. text:sub(done + 1)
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

---@param text string
---@return bb.Item[]
function source.items(text)
  local code, items, line, counted = code_of(text), {}, 1, 0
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
      local item = { from = from, to = to, code = code:sub(from, to), first_line = line_at(from) }
      item.last_line, items[#items + 1] = line_at(to), item
    end
    from = code:find("%S", after)
  end
  return items
end

---@param item bb.Item
---@return string its words up to and with the name that it declares
local function head_of(item)
  local head = item.code:gsub("^template%s*%b<>", ""):gsub("__%w[%w_]*__%s*%b()", "")
  return head:match "^%s*struct%s+[%w_]+%s*%f[{:]"
    or head:match "^%s*class%s+[%w_]+%s*%f[{:]"
    or head:match "^[^(=%[;{]*"
end

---@param item bb.Item
---@return string
local function name_of(item)
  return head_of(item):match "([%a_][%w_]*)%s*$" or ""
end

---The kernels that a source defines. A template's name is followed by "<...>".
---@param text string
---@return string[]
function source.kernels(text)
  local names = {}
  for _, item in ipairs(source.items(text)) do
    if head_of(item):find "__global__" and item.code:find "}$" then
      names[#names + 1] = name_of(item) .. (item.code:find "^template" and "<...>" or "")
    end
  end
  return names
end

---A macro before the name may stand for __device__.
---@param item bb.Item
---@return boolean
local function is_for_device(item)
  for mark in ("global device constant shared"):gmatch "%a+" do
    if item.code:find("__" .. mark .. "__", 1, true) then
      return true
    end
  end
  return head_of(item):find "%f[%w_]%u[%u%d_]+%s+[%w_]+[%s*&]+[%w_]" ~= nil
end

---The items that are for the device, and all that those name.
---@param items bb.Item[]
---@return table<bb.Item, boolean>
local function needed_among(items)
  local needed, named, grown = {}, {}, true
  while grown do
    grown = false
    for _, item in ipairs(items) do
      if not needed[item] and (is_for_device(item) or named[name_of(item)]) then
        needed[item], grown = true, true
        for word in item.code:gmatch "[%a_][%w_]*" do
          named[word] = true
        end
      end
    end
  end
  return needed
end

---Blanks the host's items that have errors. Lines keep their numbers, and directives stay.
---@param text string
---@param lines integer[] that have errors
---@return string
function source.without_host_code(text, lines)
  local items, pieces, done = source.items(text), {}, 0
  local needed = needed_among(items)
  for _, item in ipairs(items) do
    local faulty = false
    for _, line in ipairs(lines) do
      faulty = faulty or line >= item.first_line and line <= item.last_line
    end
    if faulty and (not needed[item] or item.code:find "^using%s+namespace") then
      local kept, continued = {}, false
      for line in text:sub(item.from, item.to):gmatch "[^\n]*" do
        local directive = continued or line:find "^%s*#" ~= nil
        kept[#kept + 1], continued = directive and line or "", directive and line:find "\\$" ~= nil
      end
      pieces[#pieces + 1] = text:sub(done + 1, item.from - 1) .. table.concat(kept, "\n")
      done = item.to
    end
  end
  return table.concat(pieces) .. text:sub(done + 1)
end

return source
