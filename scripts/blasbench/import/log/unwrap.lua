-- Joins the lines of a log that an editor, a terminal or a web page has wrapped.
local unwrap = {}

---No line of the libraries is this long.
local MAX_JOINED_BYTES = 1 << 13

---@param head string
---@param tail string
---@return string
local function join_words(head, tail)
  return head .. " " .. tail
end

---Every word in a line of cuBLASLt is NAME=VALUE, so a piece without "=" is part of a word.
---@param head string
---@param tail string
---@return string
local function join_fields(head, tail)
  if head:find "=[^%s%[]*$" and tail:find "^%w+=" then
    return join_words(head, tail)
  end
  return head .. tail
end

---A kind of line that may have been wrapped.
---@class bb.LongLine
---@field marker string Such a line has this text near its start.
---@field ending string It is whole if it matches this pattern.
---@field join fun(head: string, tail: string): string

---@type bb.LongLine[]
local LONG_LINES = {
  { marker = "][cublasLt", ending = "stream=", join = join_fields },
  { marker = "Process=", ending = "MathMode=.*%w%s*$", join = join_words },
  { marker = "i!", ending = "val=%S", join = join_words },
  { marker = "I!", ending = "cublas[%w_]*%(", join = join_words },
  { marker = "transpose_mat1", ending = "scaleType +%d", join = join_words },
}

---@param line string
---@return bb.LongLine?
local function kind_of(line)
  for index = 1, #LONG_LINES do
    if line:find(LONG_LINES[index].marker, 1, true) then
      return LONG_LINES[index]
    end
  end
  return nil
end

---Returns a function that takes the lines of a file one by one, and nil at its end.
---@param on_line fun(line: string) Gets the joined lines, without the application's own output.
---@return fun(line: string?)
function unwrap.lines(on_line)
  ---@type string?, bb.LongLine?
  local held, held_kind
  return function(line)
    local kind = line and kind_of(line)
    if held and held_kind and line and not kind and #held < MAX_JOINED_BYTES then
      -- A quoted message has ">" before each line, and a math mode may go on with "| FLAG".
      local tail = line:match "^[%s>]*(.*)"
      if tail:find "^|" or not held:find(held_kind.ending) then
        held = held_kind.join(held, tail)
        return
      end
    end
    if held then
      on_line(held)
    end
    held, held_kind = kind and line, kind
  end
end

return unwrap
