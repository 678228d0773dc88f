// Runs workload.lua. Arguments: the scale, and the script's folder.
#include <stdio.h>
#include <stdlib.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  lua_pushinteger(lua, atoi(argv[1]));
  lua_setglobal(lua, "scale");
  if (luaL_dofile(lua, lua_pushfstring(lua, "%s/workload.lua", argv[2]))) {
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    return 1;
  }
  lua_close(lua);
  puts("done");
}
