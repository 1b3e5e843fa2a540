-- Every binding, called with random wrong arguments. A crash, or under ASan any bad access or leak,
-- fails; so does an error that is not text. It runs in a process of its own.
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
