-- Calls every binding with random wrong arguments, by running fuzz.lua in a process of its own. The
-- test fails on a crash, on an error that is not a string, and under ASan on a bad access or a
-- leak.
local lu = require "luaunit"
local support = require "support"

support.on_cpu("fuzz", {
  every_binding_answers_wrong_arguments_with_lua_errors = function()
    local calls = support.long and 150 or 40
    local output =
      support.exits(0, "tests/lua/fuzz.lua --device cpu --quiet --seed 1 --calls " .. calls)
    local functions, answered, refused = output:match "(%d+) functions, (%d+) answers, (%d+) errors"
    lu.assertTrue(tonumber(functions) > 550 and tonumber(answered) > 1000, output)
    lu.assertTrue(tonumber(refused) > 20000, output)
  end,
})
