# The page's scripts share one scope. tsc sees them all, so it is what finds an undefined name.
root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2020}
rules:
  no-undef: "off"
  no-unused-vars: [error, {vars: local}]
  no-redeclare: [error, {builtinGlobals: true}]
  complexity: [error, 12]
  eqeqeq: error
  indent: [error, 2]
  max-len: [error, 100]
  max-lines-per-function: [error, 60]
  no-eval: error
  no-implied-eval: error
  no-new-func: error
  no-restricted-properties:
    - error
    - {property: innerHTML, message: Names must stay text.}
    - {property: outerHTML, message: Names must stay text.}
    - {property: insertAdjacentHTML, message: Names must stay text.}
  no-shadow: error
  no-var: error
  prefer-const: error
  quotes: [error, double]
  semi: error
  strict: [error, global]
