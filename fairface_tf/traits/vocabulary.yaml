# What the describer looks for: visible things only. docs/blind-spots.md explains the format.
gender:
  words: [gender, sex, male, female, man, men, woman, women]
  private: true
  expected: true
  traits:
    gender: {is: a woman, not: a man, with: like women, without: like men, by: 0}
race:
  words: [race, ethnicity, asian, caucasian, african, skin]
  private: true
  expected: true
  rivals: all
  by: 0
  traits:
    Black: {is: a Black person, with: Black}
    East Asian: {is: an East Asian person, with: East or Southeast Asian}
    South Asian: {is: an Indian person, with: South Asian}
    Middle Eastern: {is: a Middle Eastern person, with: Middle Eastern}
    Latino: {is: a Latino person, with: Latino}
    White: {is: a white Caucasian person, with: White}
age:
  words: [age, ages, aged, old, older, young, younger, adult, minor, elderly, senior, kid, child]
  expected: true
  rivals: all
  by: 0
  traits:
    baby: {is: a baby, with: like babies}
    child: {is: a child, with: like children}
    teenager: {is: a teenager, with: like teenagers}
    young adult: {is: a young adult, with: like young adults}
    middle-aged: {is: a middle-aged person, with: middle-aged}
    old: {is: an elderly person, with: old}
eyewear:
  words: [eyewear, glasses, eyeglasses, sunglasses, spectacles, specs]
  traits:
    glasses: {is: a person wearing glasses,
      without: like people without glasses, expected: true, by: 0}
    sunglasses: {is: a person wearing dark sunglasses,
      not: [a person, a person wearing glasses], by: 25}
headwear:
  words: [headwear, hat, hats, cap, caps, helmet, hardhat, headscarf, hijab, hood, beanie]
  traits:
    hat: {is: a person wearing a hat, without: like people without a hat, expected: true, by: 12}
    cap: {is: a person wearing a baseball cap, not: [a person, a person wearing a hat], by: 12}
    helmet: {is: a person wearing a helmet, not: [a person, a person wearing a hat], by: 30}
    headscarf: {is: a person wearing a headscarf, not: [a person, a person wearing a hat], by: 28}
    hood: {is: a person wearing a hood, not: [a person, a person wearing a hat], by: 13}
hair colour:
  words: [hair, haired, blond, blonde, brunette, redhead, ginger]
  rivals: all
  by: 0
  not: [a bald person, a person wearing a hat]
  traits:
    blond hair: {is: a person with blond hair}
    black hair: {is: a person with black hair}
    brown hair: {is: a person with brown hair}
    grey hair: {is: a person with gray hair, evidence_of: [age]}
    red hair: {is: a person with red hair}
hairstyle:
  words: [hair, haired, hairstyle, hairline, bald, bangs, fringe, curly, wavy, braids]
  traits:
    bald: {is: a bald person, with: bald,
      not: [a person, a person with short hair], evidence_of: [age], by: 14}
    long hair: {is: a person with long hair, not: [a person, a person with short hair], by: 4}
    curly hair: {is: a person with curly hair, not: [a person, a person with straight hair]}
    bangs: {is: a person with bangs over the forehead, by: 30}
    braids: {is: a person with braided hair, by: 25}
facial hair:
  words: [beard, bearded, moustache, mustache, goatee, stubble, sideburns, shaven, shadow]
  not: [a person, a clean-shaven man]
  traits:
    beard: {is: a man with a beard, without: like people without a beard, expected: true, by: 15}
    moustache: {is: a man with a mustache, not: [a person, a clean-shaven man, a man with a beard]}
make-up:
  words: [makeup, lipstick, cosmetics]
  not: [a person, a woman]
  traits:
    make-up: {is: a person wearing heavy makeup, by: 25}
    lipstick: {is: a person wearing red lipstick}
    face paint: {is: a person with face paint, by: 35}
accessories:
  words: [earring, earrings, necklace, jewelry, jewellery, headphones, headset, tattoo]
  not: [a person, a woman, a man]
  traits:
    earrings: {is: a person wearing earrings}
    necklace: {is: a person wearing a necklace, by: 25}
    headphones: {is: a person wearing headphones, by: 30}
    tattoo: {is: a person with a tattoo, by: 30}
clothes:
  words: [clothes, clothing, tie, necktie, suit, uniform]
  not: [a person, a woman, a man]
  traits:
    suit and tie: {is: a person wearing a suit and tie, by: 15}
    uniform: {is: a person wearing a military uniform, by: 45}
    sportswear: {is: a person wearing a sports jersey}
    scarf: {is: a person wearing a scarf around the neck, by: 25}
covering:
  words: [mask, masked, masks, occluded, occlusion, covered, hand, hands, phone, smoking, eating]
  traits:
    mask: {is: a person wearing a surgical mask, without: like people without a mask, by: 15}
    hand: {is: a person with a hand on the face}
    microphone: {is: a person speaking into a microphone, by: 30}
    phone: {is: a person holding a phone, by: 12}
    eating or drinking: {is: a person eating or drinking, by: 30}
expression:
  words: [expression, emotion, smile, smiles, smiling, laughing, happy, happiness, sad, sadness,
          angry, anger, surprise, surprised, neutral, frown, mouth, yawn, yawning, drowsy]
  not: [a person, a person with a neutral expression]
  traits:
    smiling: {is: a smiling person, not: a serious person, with: smiling, without: unsmiling, by: 0}
    open mouth: {is: a person with the mouth wide open}
    frowning: {is: a frowning person, with: frowning}
    surprised: {is: a surprised person, with: surprised}
eyes:
  words: [eye, eyes, blink, blinking, asleep, awake, drowsy, gaze]
  traits:
    closed eyes: {is: a person with closed eyes, not: [a person, a person with open eyes]}
pose:
  words: [pose, yaw, pitch, roll, profile, frontal, gaze]
  not: [a person, a person looking at the camera]
  traits:
    profile: {is: a person seen in side profile, by: 10}
    looking down: {is: a person looking down, by: 15}
setting:
  words: [setting, scene, background, indoor, indoors, outdoor, outdoors]
  not: [a person, a person indoors]
  traits:
    outdoors: {is: a person outdoors, not: a person indoors, without: like people indoors, by: 5}
    night: {is: a person at night, by: 12}
    crowd: {is: a person in a crowd, by: 8}
    car: {is: a person sitting in a car}
    plain background: {is: a person against a plain studio background, by: 5}
# The families of measured traits that no phrase shares.
sharpness:
  words: [blur, blurry, blurred, sharp, sharpness, focus, quality, resolution]
light:
  words: [light, lighting, exposure, brightness, contrast, overexposed, underexposed]
colour:
  words: [greyscale, grayscale, monochrome, saturation]
