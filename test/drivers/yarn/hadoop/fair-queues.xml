<?xml version="1.0"?>
<allocations>
  <queue name="default"/>
  <queue name="tight"><maxAMShare>0.001</maxAMShare></queue>
  <queue name="serial"><maxRunningApps>1</maxRunningApps></queue>
  <queue name="team" type="parent">
    <maxRunningApps>1</maxRunningApps>
    <queue name="a"/>
    <queue name="b"/>
  </queue>
</allocations>
