# UCI "Activity recognition with healthy older people using a batteryless wearable sensor"
# (Shinmoto Torres, Ranasinghe, Shi and Sample, 2013). A file is one trial, and has no header.
format: 1
label: activity
time: time
window: {seconds: 2, step: 1}
columns:
  time: text
  frontal: {type: number, range: [-1.6, 1.6]} # accelerations, in g
  vertical: {type: number, range: [-1.6, 2.1]}
  lateral: {type: number, range: [-1.6, 1.6]}
  antenna: {type: category, values: [1, 2, 3, 4]}
  rssi: {type: number, range: [-75, -35]}
  phase: text
  frequency: text
  activity: {type: category, values: {sit on bed: 1, sit on chair: 2, lying: 3, ambulating: 4}}
