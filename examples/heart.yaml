# The four "processed" files of UCI Heart Disease (Janosi, Steinbrunn, Pfisterer and Detrano, 1988).
# They have no header, so the columns are in the files' order. Ranges are round clinical limits.
format: 1
label: num
columns:
  age: {type: number, range: [25, 80]}
  sex: {type: category, values: {female: 0, male: 1}}
  cp: {type: category, values: {typical angina: 1, atypical angina: 2, other pain: 3, no pain: 4}}
  trestbps: {type: number, range: [80, 200], missing: [0]}
  chol: {type: number, range: [80, 620], missing: [0]}
  fbs: {type: category, values: {normal: 0, high: 1}}
  restecg: {type: category, values: {normal: 0, ST-T abnormality: 1, hypertrophy: 2}}
  thalach: {type: number, range: [60, 210]}
  exang: {type: category, values: {no: 0, yes: 1}}
  oldpeak: {type: number, range: [-3, 7]}
  slope: {type: category, values: {up: 1, flat: 2, down: 3}}
  ca: {type: category, values: [0, 1, 2, 3]}
  thal: {type: category, values: {normal: 3, fixed defect: 6, reversible defect: 7}}
  num: {type: category, values: {healthy: 0, disease: [1, 2, 3, 4]}}
